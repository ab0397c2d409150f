package seats

import "testing"

func TestKeysHaveSeatsOfTheirOwnAndAreForgotten(t *testing.T) {
	limit := Limit{Seats: 2}
	first, second := limit.Take("a"), limit.Take("a")
	if _, ok := limit.TryTake("a"); ok {
		t.Fatal("a third seat was free")
	}
	limit.Take("b")()
	waited := make(chan func())
	go func() { waited <- limit.Take("a") }()
	first()
	(<-waited)()
	second()
	if len(limit.tables) != 0 {
		t.Errorf("still remembered: %v", limit.tables)
	}
}
