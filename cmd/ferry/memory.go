package main

import "runtime"

// reserveHeap spaces garbage collections out: Go collects when the heap has doubled, which for
// a small heap under load is many times a second. The reserve is never touched, so it is not resident.
func reserveHeap() (release func()) {
	reserve := make([]byte, 24<<20)
	return func() { runtime.KeepAlive(reserve) }
}
