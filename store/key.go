package store

import (
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"
)

// The layout of ferry.new_key().
const (
	keyEpochMicros = 1735689600 * 1e6
	keyCounterBits = 12
)

// KeyTime is when the event or audit record with this key was made.
func KeyTime(key int64) time.Time {
	return time.UnixMicro(keyEpochMicros + key>>keyCounterBits).UTC()
}

// keyAt is the lowest key of the microsecond that holds t.
func keyAt(t time.Time) int64 {
	return min(max(t.UnixMicro()-keyEpochMicros, 0), math.MaxInt64>>keyCounterBits) << keyCounterBits
}

// NewID makes an id that sorts by time.
func NewID(prefix string) string {
	id := uuid.Must(uuid.NewV7())
	return prefix + "_" + hex.EncodeToString(id[:])
}

// NewEventID makes the default id of an event.
func NewEventID() string { return "evt_" + uuid.Must(uuid.NewV7()).String() }

// DeliveryKey identifies a delivery by the keys of its event and endpoint.
type DeliveryKey struct{ Event, Endpoint int64 }

// String is the delivery's public id.
func (k DeliveryKey) String() string { return fmt.Sprintf("dlv_%016x%x", k.Event, k.Endpoint) }

// ParseDeliveryID reverses String.
func ParseDeliveryID(id string) (DeliveryKey, bool) {
	digits := strings.TrimPrefix(id, "dlv_")
	if len(digits) <= 16 {
		return DeliveryKey{}, false
	}
	// Whatever these refuse does not survive the comparison.
	event, _ := strconv.ParseUint(digits[:16], 16, 63)
	endpoint, _ := strconv.ParseUint(digits[16:], 16, 63)
	key := DeliveryKey{int64(event), int64(endpoint)}
	return key, key.String() == id
}

// SampleEvent is an event of this moment that is not to be stored.
func SampleEvent(tenant, eventType string, data []byte) Event {
	return Event{Key: keyAt(time.Now()), ID: NewEventID(), Tenant: tenant, Type: eventType, Data: data}
}
