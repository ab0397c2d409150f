package lane

import (
	"runtime"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestATenantsBurstStartsInWavesAndHoldsUpNoOther(t *testing.T) {
	for sinceOther, perCore := range map[time.Duration]int64{time.Second: 3, time.Minute: 9} {
		synctest.Test(t, func(t *testing.T) {
			p, answered, wave := newPacer(), make(chan struct{}), perCore*int64(runtime.GOMAXPROCS(0))
			p.admit(t.Context(), "other")()
			p.admit(t.Context(), "busy")()
			time.Sleep(sinceOther)
			var started atomic.Int64
			for range p.uncrowded + 3*wave {
				go func() {
					defer p.admit(t.Context(), "busy")()
					started.Add(1)
					<-answered
				}()
			}
			for waves := int64(1); waves <= 3; waves++ {
				synctest.Wait()
				began := time.Now()
				p.admit(t.Context(), "other")()
				if got, want := started.Load(), p.uncrowded+waves*wave; got != want || time.Since(began) > 0 {
					t.Errorf("%d attempts have started, want %d; the other tenant waited %s", got, want, time.Since(began))
				}
				time.Sleep(youngFor)
			}
			close(answered)
			if synctest.Wait(); p.attempts.Load() != 0 {
				t.Errorf("%d attempts are still counted", p.attempts.Load())
			}
		})
	}
}
