package signing

import (
	"crypto/hmac"
	"crypto/sha256"
	"hash"
	"sync/atomic"
)

// mac computes HMAC-SHA256 under one key, from any number of goroutines.
type mac struct {
	key []byte
	// One spare state saves the set-up of nearly every call. Unlike a sync.Pool it costs nothing to create,
	// which matters because many signers sign only once.
	spare atomic.Pointer[macState]
}

type macState struct {
	hash    hash.Hash
	scratch [160]byte // fits the preamble of a 128-byte id
}

func (m *mac) sum(signed content, id, timestamp string, body []byte) (sum [sha256.Size]byte) {
	state := m.spare.Swap(nil)
	if state == nil {
		state = &macState{hash: hmac.New(sha256.New, m.key)}
	} else {
		state.hash.Reset()
	}
	state.hash.Write(signed.appendPreamble(state.scratch[:0], id, timestamp))
	state.hash.Write(body)
	copy(sum[:], state.hash.Sum(state.scratch[:0]))
	m.spare.Store(state)
	return sum
}
