package rules

import (
	"time"

	"github.com/ferryhook/ferry"
	"github.com/ferryhook/ferry/store"
)

const (
	// Notices a minute about one endpoint's deliveries, and again about its streaks.
	noticesPerEndpoint = 10
	// Notices a minute of each type, for all endpoints together. endpoint.disabled has no limit:
	// it comes once for each time that someone enables the endpoint.
	noticesPerType = 100
)

// Notifier decides which of one endpoint's troubles the operator is told of.
type Notifier struct {
	minute            time.Time
	streaks, failures int
}

// Notices returns those that an attempt calls for, without ids, and notes in health what has been announced.
func (n *Notifier) Notices(e *store.Endpoint, before store.Health, health *store.Health, succeeded bool,
	results []store.Result, now time.Time) (notices []store.Notice) {
	if e.Tenant == ferry.NoticeTenant {
		return nil // notices about the endpoints that get the notices would feed on themselves
	}
	if now.Sub(n.minute) > time.Minute {
		*n = Notifier{minute: now}
	}
	add := func(noticeType string, limit int, details store.NoticeDetails) {
		notices = append(notices, e.Notice(noticeType, details, limit))
	}

	streak := store.NoticeDetails{ConsecutiveFailures: health.Failures, Error: health.LastError}
	failing := *health != before && health.Failures >= store.FailingThreshold && (before.Failures < store.FailingThreshold || !health.Announced)
	switch {
	case failing && n.streaks < noticesPerEndpoint:
		n.streaks++
		health.Announced = true
		add("endpoint.failing", noticesPerType, streak)
	case succeeded && health.Announced:
		health.Announced = false
		add("endpoint.recovered", noticesPerType, store.NoticeDetails{})
	}
	if streak.Reason = health.Disabled; health.Disabled != before.Disabled {
		health.Announced = true
		add("endpoint.disabled", 0, streak)
	}
	for _, r := range results {
		if r.Status == store.Failed && n.failures < noticesPerEndpoint {
			n.failures++
			add("delivery.failed", noticesPerType,
				store.NoticeDetails{DeliveryID: r.String(), EventID: r.EventID, Attempts: r.Number, Error: r.Answer.Error})
			notices[len(notices)-1].FailedEvent = r.Event
		}
	}
	return notices
}
