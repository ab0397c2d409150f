package admin

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ferryhook/ferry/signing"
	"github.com/ferryhook/ferry/store"
)

// Each live secret adds a signature to every request.
const maxLiveSecrets = 10

// Secret is what a receiver needs to know.
type Secret struct {
	Secret    string `json:"secret" doc:"Signs the requests."`
	PullToken string `json:"pull_token,omitempty" doc:"A pull endpoint's bearer token. It rotates with the secret."`
	Overlap
	Older []OlderSecret `json:"older,omitempty" doc:"Those that are still live, the newest first."`
}

// OlderSecret is one that a rotation has replaced.
type OlderSecret struct {
	Secret    string    `json:"secret"`
	ExpiresAt time.Time `json:"expires_at"`
}

// Overlap is the time after a rotation in which older secrets are live too.
type Overlap struct {
	EndsAt    *time.Time `json:"overlap_ends_at,omitempty" doc:"When the last of the older secrets expires."`
	AcceptAll bool       `json:"accept_all,omitempty" doc:"A scheme has room for one signature, which the oldest live secret makes. The receiver must accept the new secret and every older one until the overlap ends."`
}

func secretOf(e store.Endpoint, credentials store.Credentials) Secret {
	secret := Secret{Secret: credentials.Secrets[0].Value}
	if e.Pull {
		secret.PullToken = pullToken(e.ID, secret.Secret)
	}
	forgetExpired(&credentials)
	for _, old := range credentials.Secrets[1:] {
		ends := old.ExpiresAt.UTC()
		if secret.EndsAt == nil || ends.After(*secret.EndsAt) {
			secret.EndsAt = &ends
		}
		secret.Older = append(secret.Older, OlderSecret{old.Value, ends})
		secret.AcceptAll = !e.Pull && slices.ContainsFunc(e.Signatures, signing.Scheme.SignsOnce)
	}
	return secret
}

// Overlap tells of an endpoint's rotation, and reveals no secret.
func (s *Service) Overlap(ctx context.Context, caller Caller, tenant, id string) (Overlap, error) {
	secret, err := s.secret(ctx, caller, Read, tenant, id)
	return secret.Overlap, err
}

// forgetExpired makes a new list, as other copies of the credentials share the old one.
func forgetExpired(credentials *store.Credentials) {
	credentials.Secrets = slices.DeleteFunc(slices.Clone(credentials.Secrets), func(secret signing.Secret) bool {
		return !secret.ExpiresAt.IsZero() && !secret.ExpiresAt.After(time.Now())
	})
}

// Secret reveals an endpoint's newest secret.
func (s *Service) Secret(ctx context.Context, caller Caller, tenant, id string) (Secret, error) {
	return s.secret(ctx, caller, Manage, tenant, id)
}

func (s *Service) secret(ctx context.Context, caller Caller, permission Permission, tenant, id string) (Secret, error) {
	e, err := s.endpoint(ctx, caller, permission, tenant, id)
	if err != nil {
		return Secret{}, err
	}
	credentials, err := s.store.Credentials(e)
	if err != nil {
		return Secret{}, err
	}
	return secretOf(e, credentials), nil
}

// Rotation asks for a new secret.
type Rotation struct {
	Overlap *store.Duration `json:"overlap,omitempty" example:"24h" doc:"How long the current secret goes on signing; 24h if absent. 0s ends every older secret at once."`
	Secret  string          `json:"secret,omitempty" doc:"Generated if absent."`
}

// RotateSecret adds a secret, and gives the current one an expiry of its own.
func (s *Service) RotateSecret(ctx context.Context, caller Caller, tenant, id string, rotation Rotation) (secret Secret, err error) {
	overlap := *cmp.Or(rotation.Overlap, new(day))
	if err := cmp.Or(caller.May(Manage, tenant), between("overlap", overlap, 0, 30*day)); err != nil {
		return secret, err
	}
	next := cmp.Or(strings.TrimSpace(rotation.Secret), signing.GenerateSecret())
	_, owners, err := s.store.UpdateEndpoint(ctx, tenant, id, func(e *store.Endpoint, credentials *store.Credentials) (store.AuditRecord, error) {
		record := caller.did("endpoint.secret_rotated", tenant, id, "overlap "+overlap.String())
		credentials.Secrets[0].ExpiresAt = time.Now().Add(time.Duration(overlap))
		forgetExpired(credentials)
		older := slices.DeleteFunc(credentials.Secrets, func(old signing.Secret) bool { return overlap == 0 || old.Value == next })
		if len(older) >= maxLiveSecrets {
			return record, store.ConflictError(fmt.Sprintf("%d secrets are live, which is the limit; wait, or rotate with an overlap of 0s", len(older)))
		}
		credentials.Secrets = append([]signing.Secret{{Value: next}}, older...)
		secret = secretOf(*e, *credentials)
		return record, checkSecrets(e, credentials)
	})
	return secret, s.changed(ctx, owners, err)
}
