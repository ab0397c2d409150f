package rules

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/ferryhook/ferry/store"
)

func TestWhatIsLoadedUnderANewerVersionWaitsForThatVersion(t *testing.T) {
	for version, sends := range map[int64]int{1: 1, 2: 0} {
		l := New(rand.New(rand.NewPCG(1, 1)))
		world := World{Now: time.Unix(1e9, 0), Requests: 10, Bytes: 1 << 20, Leased: true}
		l.Step(world, Claimed{Endpoint: &store.Endpoint{Settings: store.DefaultSettings(), Version: 1}})
		actions := l.Step(world, Loaded{Version: version, Owed: []*store.Owed{{Event: 1, Position: 1}}})
		if len(actions.Send) != sends || actions.Reload != (sends == 0) {
			t.Errorf("a load under version %d gave %d requests, and Reload is %t", version, len(actions.Send), actions.Reload)
		}
	}
}

func TestNothingLeavesBeforeALoadHasConfirmedTheOwner(t *testing.T) {
	l := New(rand.New(rand.NewPCG(1, 1)))
	world := World{Now: noon, Requests: 10, Bytes: 1 << 20, Leased: true}
	l.Step(world, Claimed{Endpoint: &store.Endpoint{Settings: store.DefaultSettings(), Version: 1}})
	world.Now = noon.Add(time.Second)
	owed := &store.Owed{Event: 1, Position: 1}
	if actions := l.Step(world, Offered{Owed: owed, Since: world.Now}); len(actions.Send) > 0 {
		t.Error("an offer was sent during the first load")
	}
	actions := l.Step(world, Loaded{Version: 1, Disowned: true, Owed: []*store.Owed{owed}})
	if len(actions.Send) > 0 || actions.Sleep == nil {
		t.Errorf("a lane that its node does not own made %d requests, and Sleep is %v", len(actions.Send), actions.Sleep)
	}
}
