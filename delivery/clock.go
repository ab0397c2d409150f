package delivery

import (
	"sync/atomic"
	"time"
)

// clock follows the database's, in which all due times are written.
type clock struct{ offset atomic.Int64 }

func (c *clock) now() time.Time { return time.Now().Add(time.Duration(c.offset.Load())).Round(0) }

// adjust moves the clock no further than it must to agree with a reading made between asked and answered.
func (c *clock) adjust(reading, asked, answered time.Time) {
	offset := time.Duration(c.offset.Load())
	c.offset.Store(int64(min(max(offset, reading.Sub(answered)), reading.Sub(asked))))
}

func latest(times ...time.Time) (last time.Time) {
	for _, t := range times {
		if t.After(last) {
			last = t
		}
	}
	return last
}
