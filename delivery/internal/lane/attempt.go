package lane

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/ferryhook/ferry/delivery/internal/lane/rules"
	"github.com/ferryhook/ferry/delivery/internal/send"
)

// attempt is one parcel on its way to the receiver.
type attempt struct {
	*node
	target *Target
	rules.Attempted
}

// attempt prepares and sends a parcel, and returns what the rules are to be told of it.
func (l *lane) attempt(ctx context.Context, target *Target, parcel *rules.Parcel) (event rules.Event) {
	defer l.node.pacer.admit(ctx, target.Tenant)()
	a := attempt{l.node, target, rules.Attempted{Parcel: parcel, Sent: parcel.Items}}
	defer func() {
		if cause := recover(); cause != nil {
			event = a.panicked(cause)
		}
	}()
	message, err := a.prepare(ctx)
	if err == nil && len(a.Sent) > 0 {
		defer message.Body.Close()
		message.Wanted = func() bool { return l.latestVersion.Load() == target.Version && a.maySend() }
		request := a.openRequest()
		a.openRequests.add(request)
		defer a.openRequests.remove(request)
		if a.Outcome, err = target.Receiver.Send(ctx, message); err == nil {
			a.Outcome.Version = target.Version
			a.OnSent(a.Outcome)
		}
	}
	if err == nil {
		return a.Attempted
	}
	fault := !errors.Is(err, send.ErrWithdrawn)
	if fault && ctx.Err() == nil {
		a.complain("cannot make an attempt", err, "endpoint", target.ID)
	}
	return rules.Abandoned{Parcel: parcel, Fault: fault}
}

// panicked turns a bug into a failed attempt, so that it costs neither the lane nor the process.
func (a *attempt) panicked(cause any) rules.Attempted {
	a.Log.Error("an attempt panicked", "endpoint", a.target.ID, "error", fmt.Sprint(cause), "stack", string(debug.Stack()))
	a.Panicked = true
	a.Outcome = send.Outcome{Class: send.Transient, StartedAt: time.Now(), Error: "an internal error of the sender"}
	return a.Attempted
}
