package store

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

// MaxEndpointsPerTenant bounds how many deliveries one event can make.
const MaxEndpointsPerTenant = 5000

// lockTenant orders the changes to one tenant's endpoints.
const lockTenant = `INSERT INTO ferry.tenants (tenant) VALUES ($1) ON CONFLICT (tenant) DO UPDATE SET fan_out = tenants.fan_out`

// An event matches one exact name and one pattern of each depth.
const updateFanOut = `
	UPDATE ferry.tenants SET fan_out = (
		SELECT coalesce(sum(most), 0) FROM (
			SELECT max(n) AS most FROM (SELECT pattern, count(*) AS n FROM ferry.subscriptions WHERE tenant = $1 GROUP BY pattern) counts
			GROUP BY CASE WHEN pattern LIKE '%*' THEN cardinality(string_to_array(pattern, '.')) ELSE 0 END) depths)
	WHERE tenant = $1`

const (
	unsubscribe = `DELETE FROM ferry.subscriptions WHERE tenant = $1 AND endpoint = $2`
	subscribe   = `INSERT INTO ferry.subscriptions (endpoint, tenant, pattern, channels)
		SELECT key, tenant, unnest($2::text[]), nullif($3::text[], '{}') FROM ferry.endpoints WHERE id = $1`
)

// startAfresh sets a lane's columns so that all that waits for its endpoint is due now. The lane's window paces it.
const startAfresh = `epoch = epoch + 1, paused_until = NULL, suspect_events = NULL, suspect_positions = NULL,
	hurry = CASE WHEN pushes THEN ` + hurryByHand + ` ELSE 0 END`

// enableLane sets a lane's columns so that it sends again, with a clean slate.
const enableLane = startAfresh + `, disabled_reason = NULL, disabled_at = NULL, disabled_by_operator = false,
	failures = 0, retryable_failures = 0, failing_since = NULL, last_error = NULL`

// withoutOverlap drops the patterns that another one covers.
func withoutOverlap(patterns []string) []string {
	distinct := slices.Compact(slices.Sorted(slices.Values(patterns)))
	return slices.DeleteFunc(slices.Clone(distinct), func(pattern string) bool {
		return slices.ContainsFunc(distinct, func(other string) bool {
			prefix, wild := strings.CutSuffix(other, "*")
			return wild && other != pattern && strings.HasPrefix(pattern, prefix)
		})
	})
}

func rereadEndpoint(b *pgx.Batch, e *Endpoint) {
	b.Queue(selectEndpoint, e.Tenant, e.ID).Query(scanOne(e, "endpoint", scanEndpoint))
}

// CreateEndpoint stores an endpoint that has its id, tenant, status and checked settings.
func (s *Store) CreateEndpoint(ctx context.Context, e Endpoint, credentials Credentials, record AuditRecord) (Endpoint, error) {
	contents, err := s.contents(&e, credentials)
	if err != nil {
		return e, err
	}
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(lockTenant, e.Tenant)
		b.Queue(addProfile, e.Tenant)
		b.Queue(refuse(`format('tenant %s has reached the limit of %s endpoints', tenant, most)`)+`FROM ferry.profiles, least(max_endpoints, $2) AS most
			WHERE tenant = $1 AND most <= (SELECT count(*) FROM ferry.endpoints WHERE tenant = $1 AND NOT deleted)`, e.Tenant, MaxEndpointsPerTenant)
		b.Queue(`
			WITH made AS (
				INSERT INTO ferry.endpoints (settings, search, sealing_key, sealed, id, tenant, uid) VALUES ($1, $2, $3, $4, $5, $6, nullif($8, '')) RETURNING key
			)
			INSERT INTO ferry.lanes (endpoint, pushes, disabled_reason, disabled_at) SELECT key, $7, $9::text, CASE WHEN $9 IS NOT NULL THEN now() END FROM made`,
			append(contents, e.ID, e.Tenant, !e.Pull, e.UID, e.DisabledReason)...)
		b.Queue(subscribe, e.ID, withoutOverlap(e.EventTypes), e.Channels)
		b.Queue(updateFanOut, e.Tenant)
		b.Queue(holdIfSuspended, e.Tenant)
		announceChange(b, "endpoint.created", e, e.Status)
		b.Queue(insertAudit, record.args()...)
		rereadEndpoint(b, &e)
	})
	return e, nameTaken(err)
}

// UpdateEndpoint lets change edit an endpoint while no one else can.
func (s *Store) UpdateEndpoint(ctx context.Context, tenant, id string,
	change func(*Endpoint, *Credentials) (AuditRecord, error)) (e Endpoint, owners Owners, err error) {
	err = s.transact(ctx, func(tx pgx.Tx) error {
		b := &pgx.Batch{}
		b.Queue(lockTenant, tenant)
		b.Queue(selectEndpoint+` FOR UPDATE OF p`, tenant, id).Query(scanOne(&e, "endpoint", scanEndpoint))
		if err := tx.SendBatch(ctx, b).Close(); err != nil {
			return err
		}
		credentials, err := s.Credentials(e)
		if err != nil {
			return err
		}
		oldURL, oldRequests := credentials.FullURL(e.Settings), e.RequestSettings().text()
		record, err := change(&e, &credentials)
		if err != nil {
			return err
		}
		contents, err := s.contents(&e, credentials)
		if err != nil {
			return err
		}
		b = &pgx.Batch{}
		b.Queue(`UPDATE ferry.endpoints SET settings = $1, search = $2, sealing_key = $3, sealed = $4, uid = nullif($6, ''), updated_at = now() WHERE key = $5`,
			append(contents, e.Key, e.UID)...)
		b.Queue(unsubscribe, tenant, e.Key)
		b.Queue(subscribe, id, withoutOverlap(e.EventTypes), e.Channels)
		b.Queue(updateFanOut, tenant)
		if credentials.FullURL(e.Settings) != oldURL { // a new address has earned no pause
			b.Queue(`UPDATE ferry.lanes SET retryable_failures = 0, `+startAfresh+` WHERE endpoint = $1`, e.Key)
		}
		b.Queue(touchLane, e.Key).Query(owners.add)
		keepPastRequests(b, oldRequests, e)
		announceChange(b, "endpoint.updated", e, e.Status)
		b.Queue(insertAudit, record.args()...)
		rereadEndpoint(b, &e)
		return tx.SendBatch(ctx, b).Close()
	})
	return e, owners, nameTaken(err)
}

// ErrDisabledByOperator refuses a tenant what would undo that.
const ErrDisabledByOperator ConflictError = "the operator has disabled this endpoint, and only the operator can enable, test or delete it"

// SetEnabled enables an endpoint with a clean slate, or disables it by hand. No delivery is
// rewritten: held is what an owed one is called while its endpoint is disabled.
// Only an operator can enable what an operator has disabled, even if it was disabled already.
func (s *Store) SetEnabled(ctx context.Context, e Endpoint, enabled, byOperator bool, record AuditRecord) (Endpoint, Owners, error) {
	status, change := "disabled", `epoch = epoch + 1, disabled_reason = 'manual', disabled_at = now() WHERE endpoint = $1 AND `+laneEnabled
	if enabled {
		status, change = "enabled", enableLane+` WHERE endpoint = $1`
	}
	return s.changeLane(ctx, e, record, func(b *pgx.Batch) {
		b.Queue(lockTenant, e.Tenant)
		if enabled && !byOperator {
			b.Queue(refuse("$2")+`FROM ferry.lanes WHERE endpoint = $1 AND disabled_by_operator`, e.Key, string(ErrDisabledByOperator))
		} else if !enabled && byOperator {
			b.Queue(`UPDATE ferry.lanes SET disabled_by_operator = true WHERE endpoint = $1`, e.Key)
		}
		b.Queue(`UPDATE ferry.lanes l SET `+change, e.Key)
		b.Queue(holdIfSuspended, e.Tenant)
		if status != e.Status {
			announceChange(b, "endpoint.updated", e, status)
		}
	})
}

// RetryEndpoint makes all that waits for an endpoint due now, and lifts any pause. The streak goes on until a success ends it.
func (s *Store) RetryEndpoint(ctx context.Context, e Endpoint, record AuditRecord) (Endpoint, Owners, error) {
	return s.changeLane(ctx, e, record, func(b *pgx.Batch) {
		b.Queue(`UPDATE ferry.lanes SET `+startAfresh+` WHERE endpoint = $1`, e.Key)
	})
}

func (s *Store) changeLane(ctx context.Context, e Endpoint, record AuditRecord, change func(*pgx.Batch)) (_ Endpoint, owners Owners, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		change(b)
		b.Queue(touchLane, e.Key).Query(owners.add)
		b.Queue(insertAudit, record.args()...)
		rereadEndpoint(b, &e)
	})
	return e, owners, err
}

// retireEndpoints hides endpoints, destroys their credentials and stops their lanes.
// EraseDeleted removes the rest.
func retireEndpoints(b *pgx.Batch, which string, arg any, owners *Owners) {
	b.Queue(`UPDATE ferry.lanes SET pushes = false, epoch = epoch + 1
		WHERE endpoint = ANY (ARRAY(SELECT key FROM ferry.endpoints WHERE `+which+`))`, arg)
	b.Queue(`DELETE FROM ferry.past_requests WHERE endpoint = ANY (ARRAY(SELECT key FROM ferry.endpoints WHERE `+which+`))`, arg)
	b.Queue(`
		WITH retired AS (
			UPDATE ferry.endpoints SET deleted = true, uid = NULL, sealed = '', search = '', settings = '{}' WHERE `+which+` RETURNING key
		), `+touchLanes(`ARRAY(SELECT key FROM retired)`), arg).Query(owners.add)
}

// DeleteEndpoint ends an endpoint at once, however long its history.
func (s *Store) DeleteEndpoint(ctx context.Context, e Endpoint, record AuditRecord) (owners Owners, err error) {
	err = s.send(ctx, func(b *pgx.Batch) {
		b.Queue(lockTenant, e.Tenant)
		b.Queue(unsubscribe, e.Tenant, e.Key)
		b.Queue(updateFanOut, e.Tenant)
		retireEndpoints(b, `key = $1`, e.Key, &owners)
		announceChange(b, "endpoint.deleted", e, "")
		b.Queue(insertAudit, record.args()...)
	})
	return owners, err
}
