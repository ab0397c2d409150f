package admin

import (
	"cmp"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/ferryhook/ferry/delivery"
	"github.com/ferryhook/ferry/internal/seats"
	"github.com/ferryhook/ferry/signing"
	"github.com/ferryhook/ferry/store"
)

const (
	maxPullWait = 30 * store.Duration(time.Second)
	// How often a waiting pull looks again.
	pullEvery = 200 * time.Millisecond
	// For each endpoint and node, so that one receiver cannot take the room of all.
	maxPullers = 32
	// Pulls that hold data at once, up to 5 MiB each: in all, and for one tenant.
	workingPulls, workingPullsPerTenant = 16, 2
	// How much longer than its wait a pull stands in line behind those.
	pullPatience = 10 * time.Second
	// An answer up to this size is written without a seat.
	smallAnswerBytes = 16 << 10
)

// pullLimits bounds pulls, so that a tenant's costly or slowly read ones hold up only its own.
type pullLimits struct {
	open     *seats.Limit        // by endpoint
	turns    *seats.Limit        // one to an endpoint, or its pulls would all render the same deliveries
	working  *seats.Limit        // by tenant
	database *semaphore.Weighted // never held while rendering
}

func newPullLimits() pullLimits {
	return pullLimits{
		open: seats.New(math.MaxInt64, maxPullers), turns: seats.New(math.MaxInt64, 1),
		working: seats.New(workingPulls, workingPullsPerTenant), database: semaphore.NewWeighted(4),
	}
}

// Pulled is a pull's answer.
type Pulled struct {
	Messages []delivery.Message
	leave    func()
}

// Release must be called once the messages have been passed on. Until then they count against their tenant's pulls.
func (p Pulled) Release() {
	if p.leave != nil {
		p.leave()
	}
}

func pullToken(endpointID, secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte("pull token for " + endpointID))
	return "pull_" + hex.EncodeToString(mac.Sum(nil))
}

// PullEndpoint returns the pull endpoint that token belongs to.
func (s *Service) PullEndpoint(ctx context.Context, id, token string) (store.Endpoint, error) {
	e, err := s.store.PullEndpoint(ctx, id)
	if isMissing(err) {
		return e, ErrUnauthenticated
	} else if err != nil {
		return e, err
	}
	credentials, err := s.store.Credentials(e)
	if err != nil {
		return e, err
	}
	forgetExpired(&credentials)
	if !slices.ContainsFunc(credentials.Secrets, func(secret signing.Secret) bool {
		return hmac.Equal([]byte(pullToken(e.ID, secret.Value)), []byte(strings.TrimSpace(token)))
	}) {
		return e, ErrUnauthenticated
	}
	return e, nil
}

// Pull returns an endpoint's due deliveries, waiting up to wait for the first, or until stop closes.
// A disabled endpoint has none.
func (s *Service) Pull(ctx context.Context, id, token string, limit int, wait store.Duration, stop <-chan struct{}) (Pulled, error) {
	if err := cmp.Or(checkLimit(&limit), between("wait", wait, 0, maxPullWait)); err != nil {
		return Pulled{}, err
	}
	e, err := s.PullEndpoint(ctx, id, token)
	if err != nil {
		return Pulled{}, err
	}
	leave, ok := s.pulls.open.TryTake(id, 1)
	if !ok {
		return Pulled{}, &Problem{Status: http.StatusTooManyRequests, Message: fmt.Sprintf("this endpoint has reached the limit of %d pulls at once", maxPullers)}
	}
	defer leave()
	waiting, cancel := context.WithTimeout(ctx, time.Duration(wait)+pullPatience)
	defer cancel()
	go func() {
		select {
		case <-stop:
			cancel()
		case <-waiting.Done():
		}
	}()
	for deadline := time.Now().Add(time.Duration(wait)); ; {
		answer, more, err := s.pullInTurn(ctx, waiting, e, token, limit)
		if err != nil || len(answer.Messages) > 0 || !time.Now().Before(deadline) {
			return answer, err
		}
		pause := min(pullEvery, time.Until(deadline))
		if more {
			pause = 0
		}
		select {
		case <-time.After(pause):
		case <-waiting.Done():
			return Pulled{}, ctx.Err()
		}
	}
}

// pullInTurn gives an empty answer if waiting ends before there is a seat.
func (s *Service) pullInTurn(ctx, waiting context.Context, e store.Endpoint, token string, limit int) (answer Pulled, more bool, err error) {
	endTurn, err := s.pulls.turns.Take(waiting, e.ID, 1)
	if err != nil {
		return answer, false, ctx.Err()
	}
	defer endTurn()
	leave, err := s.pulls.working.Take(waiting, e.Tenant, 1)
	if err != nil {
		return answer, false, ctx.Err()
	}
	messages, more, err := s.pullOnce(ctx, e.ID, token, limit)
	bytes := 0
	for _, message := range messages {
		bytes += len(message.Body)
	}
	if err != nil || bytes <= smallAnswerBytes {
		leave()
		leave = nil
	}
	return Pulled{messages, leave}, more, err
}

// pullOnce reads the endpoint each time, so a waiting pull obeys a change or a rotation.
// more says that another pull may find deliveries although this one has none.
func (s *Service) pullOnce(ctx context.Context, id, token string, limit int) (messages []delivery.Message, more bool, err error) {
	var pull *delivery.Pull
	err = holding(ctx, s.pulls.database, func() error {
		e, err := s.PullEndpoint(ctx, id, token)
		if err == nil && e.Health.Disabled == "" {
			pull, err = s.engine.Pulls().Start(ctx, &e, limit)
		}
		return err
	})
	if err != nil || pull == nil {
		return nil, false, err
	}
	if err := pull.Render(ctx); err != nil {
		return nil, false, err
	}
	err = holding(ctx, s.pulls.database, func() (err error) {
		messages, err = pull.HandOut(ctx)
		return err
	})
	return messages, true, err
}

// Acknowledge marks pulled deliveries as succeeded, and returns how many were still open.
func (s *Service) Acknowledge(ctx context.Context, id, token string, deliveryIDs []string) (int, error) {
	e, err := s.PullEndpoint(ctx, id, token)
	if err != nil {
		return 0, err
	}
	if len(deliveryIDs) == 0 || len(deliveryIDs) > MaxBatchEvents {
		return 0, Invalid("ids", "has %d entries, and must have from 1 to %d", len(deliveryIDs), MaxBatchEvents)
	}
	events := make([]int64, len(deliveryIDs))
	for i, deliveryID := range deliveryIDs {
		key, ok := store.ParseDeliveryID(strings.TrimSpace(deliveryID))
		if !ok || key.Endpoint != e.Key {
			return 0, Invalid("ids", "has %.60q, which is not a delivery of this endpoint", deliveryID)
		}
		events[i] = key.Event
	}
	return s.engine.Pulls().Acknowledge(ctx, &e, events)
}
