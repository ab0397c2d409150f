package intake

import (
	"flag"
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/ferryhook/ferry/store"
)

// Every run draws the same cases, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

// Transactions commit in any order, and a round may take any first part of what it read of a tenant.
func TestEveryCommittedEventIsTakenOnce(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			queue   tenantQueue
			outbox  = map[string][]int64{}
			fanOut  = rapid.SampledFrom([]int{0, 1000, 5000}).Draw(t, "fan-out")
			tenants = rapid.IntRange(1, 5).Draw(t, "tenants")
		)
		round := func(generous bool) {
			var read, taken []store.Waiting
			runs := queue.plan(func(string) int { return fanOut })
			for _, run := range runs {
				var own []store.Waiting
				for _, seq := range outbox[run.Tenant] {
					if seq >= run.From && seq <= run.To && len(own) < run.Count {
						own = append(own, store.Waiting{Tenant: run.Tenant, Receipt: store.Receipt{Seq: seq}})
					}
				}
				if read = append(read, own...); !generous {
					own = own[:rapid.IntRange(0, len(own)).Draw(t, "taken")]
				}
				for _, w := range own {
					if w.Receipt.Seq != outbox[run.Tenant][0] {
						t.Fatalf("%d was taken before %d", w.Receipt.Seq, outbox[run.Tenant][0])
					}
					outbox[run.Tenant] = outbox[run.Tenant][1:]
				}
				taken = append(taken, own...)
			}
			queue.settle(runs, read, taken)
		}
		seqs := make([]int64, 40)
		for i := range seqs {
			seqs[i] = int64(i + 1)
		}
		for _, seq := range rapid.Permutation(seqs).Draw(t, "commits") {
			tenant := fmt.Sprint(seq % int64(tenants))
			outbox[tenant] = append(outbox[tenant], seq)
			slices.Sort(outbox[tenant])
			queue.add([]store.Run{{Tenant: tenant, From: seq, To: seq, Count: 1}})
			if rapid.Bool().Draw(t, "round") {
				round(false)
			}
		}
		for range 2 * len(seqs) {
			if !queue.empty() {
				round(true)
			}
		}
		for tenant, left := range outbox {
			if len(left) > 0 || !queue.empty() {
				t.Fatalf("tenant %s still has %v", tenant, left)
			}
		}
	})
}
