package store

import (
	"github.com/jackc/pgx/v5"

	"github.com/ferryhook/ferry"
	"github.com/ferryhook/ferry/internal/exactjson"
)

// FailingThreshold is the streak at which an endpoint is announced as failing.
const FailingThreshold = 5

// Notice is an event for the notice tenant. It is dropped if PerMinute of its type were emitted
// in the last minute; 0 sets no limit.
type Notice struct {
	Type      string
	Data      []byte
	PerMinute int
	// FailedEvent, if set, drops the notice unless that event's delivery has failed. It may have been cancelled while in flight.
	FailedEvent int64
}

// NoticeDetails is what a notice says besides which endpoint it is about.
type NoticeDetails struct {
	Status              string `json:"status,omitempty"`
	ConsecutiveFailures int64  `json:"consecutive_failures,omitempty"`
	Reason              string `json:"reason,omitempty"`
	DeliveryID          string `json:"delivery_id,omitempty"`
	EventID             string `json:"event_id,omitempty"`
	Attempts            int    `json:"attempts,omitempty"`
	Error               string `json:"error,omitempty"`
}

// Notice words a notice about the endpoint, whose URL has its secret parts hidden.
func (e *Endpoint) Notice(noticeType string, details NoticeDetails, perMinute int) Notice {
	data, _ := exactjson.Marshal(struct { // only strings, numbers and checked JSON
		Tenant     string `json:"tenant"`
		EndpointID string `json:"endpoint_id"`
		URL        string `json:"url,omitempty"`
		NoticeDetails
		Metadata Metadata `json:"metadata,omitempty"` // last, for noticeHead
	}{e.Tenant, e.ID, e.URL, details, e.Metadata})
	return Notice{Type: noticeType, Data: data, PerMinute: perMinute}
}

// noticeHead is a notice's data up to the metadata, in which a customer could imitate any other member.
const noticeHead = `substr(data, 1, coalesce(nullif(position(',"metadata":'::bytea IN data), 0), length(data)))`

// announceChange emits a notice with the change that it tells of, if any endpoint wants its type.
func announceChange(b *pgx.Batch, noticeType string, e Endpoint, status string) {
	if e.Tenant == ferry.NoticeTenant {
		return
	}
	b.Queue(`SELECT `+notify("$1", "$2", "0")+`
		WHERE EXISTS (SELECT FROM ferry.subscriptions WHERE tenant = '_ferry' AND pattern = ANY (ferry.patterns($1)))`,
		noticeType, e.Notice(noticeType, NoticeDetails{Status: status}, 0).Data)
}
