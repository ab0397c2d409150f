-- Orders events and tells their time: microseconds since 2025 above a 12-bit counter, good until 2096.
-- Time filters and retention are therefore key ranges, and need no index of their own.
CREATE SEQUENCE ferry.key_counter;

CREATE FUNCTION ferry.new_key() RETURNS bigint LANGUAGE sql VOLATILE
RETURN (nextval('ferry.key_counter') & 4095)
     | ((date_part('epoch', clock_timestamp() - timestamptz '2025-01-01 00:00:00+00') * 1000000)::bigint << 12);

CREATE FUNCTION ferry.key_time(key bigint) RETURNS timestamptz LANGUAGE sql STABLE
RETURN timestamptz '2025-01-01 00:00:00+00' + (key >> 12) * interval '1 microsecond';

CREATE TABLE ferry.settings (
    only_row          boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    sealing_key       text,
    catalogue_version bigint NOT NULL DEFAULT 0
);
INSERT INTO ferry.settings DEFAULT VALUES;

-- A tenant has a row only once it has had an endpoint or been erased.
CREATE TABLE ferry.tenants (
    tenant       text COLLATE "C" PRIMARY KEY,
    fan_out      integer NOT NULL DEFAULT 0, -- no event matches more endpoints than this
    erased_up_to bigint NOT NULL DEFAULT 0,  -- events up to this key count as gone
    erasing      boolean NOT NULL DEFAULT false
);
CREATE INDEX tenants_erasing ON ferry.tenants (tenant) WHERE erasing;

CREATE TABLE ferry.events (
    key         bigint PRIMARY KEY DEFAULT ferry.new_key(),
    deliver_at  timestamptz,
    tenant      text COLLATE "C" NOT NULL,
    id          text COLLATE "C" NOT NULL,
    type        text COLLATE "C" NOT NULL,
    traceparent text,
    data        bytea, -- not jsonb, which respells its input; null once erased
    CONSTRAINT events_id UNIQUE (id, tenant)
);
-- These conditions always hold. A query repeats one to use its index, which keeps a planner
-- without statistics from scanning that index for a look-up by key.
CREATE INDEX events_by_tenant ON ferry.events (tenant, key) WHERE key > 0;
CREATE INDEX events_by_type ON ferry.events (type, key) WHERE key > 0;

DO $$ BEGIN
    ALTER TABLE ferry.events ALTER data SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN NULL; -- lz4 is a build option of Postgres
END $$;

-- Events that the router has not yet matched with endpoints, with all that it needs of them.
-- Truncation is off on the queues because it locks writers out.
CREATE TABLE ferry.unrouted (
    event      bigint NOT NULL,
    xid        xid8 NOT NULL DEFAULT pg_current_xact_id(),
    deliver_at timestamptz,
    size       integer NOT NULL,
    tenant     text COLLATE "C" NOT NULL,
    type       text COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, event)
) WITH (vacuum_truncate = false);
CREATE INDEX unrouted_by_xid ON ferry.unrouted (xid);

CREATE TABLE ferry.endpoints (
    key         bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    since       bigint NOT NULL DEFAULT ferry.new_key(), -- it gets the events with a later key
    created_at  timestamptz NOT NULL DEFAULT now(),
    updated_at  timestamptz NOT NULL DEFAULT now(),
    deleted     boolean NOT NULL DEFAULT false,
    id          text COLLATE "C" NOT NULL UNIQUE,
    tenant      text COLLATE "C" NOT NULL,
    settings    bytea NOT NULL, -- JSON
    search      text NOT NULL,  -- id, URL and description in lower case
    sealing_key text NOT NULL,
    sealed      bytea NOT NULL -- every credential, encrypted
);
CREATE INDEX endpoints_by_tenant ON ferry.endpoints (tenant, key);
CREATE INDEX endpoints_by_sealing_key ON ferry.endpoints (sealing_key) WHERE NOT deleted;
CREATE INDEX endpoints_deleted ON ferry.endpoints (key) WHERE deleted;

-- An endpoint's patterns never overlap, so an event matches at most one of them.
CREATE TABLE ferry.subscriptions (
    endpoint bigint NOT NULL,
    since    bigint NOT NULL,
    tenant   text COLLATE "C" NOT NULL,
    pattern  text COLLATE "C" NOT NULL,
    PRIMARY KEY (tenant, pattern, endpoint)
);

-- The patterns that match a type: for a.b.c they are *, a.b.c, a.* and a.b.*.
CREATE FUNCTION ferry.patterns(type text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE STRICT AS $$
DECLARE
    words text[] := string_to_array(type, '.');
    result text[] := ARRAY['*', type];
BEGIN
    FOR n IN 1 .. cardinality(words) - 1 LOOP
        result := result || (array_to_string(words[:n], '.') || '.*');
    END LOOP;
    RETURN result;
END $$;

-- A node's row is its lease on all the lanes it runs.
CREATE TABLE ferry.nodes (
    id         bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    expires_at timestamptz NOT NULL,
    lanes      integer NOT NULL DEFAULT 0
);

-- The part of an endpoint that changes while it works.
CREATE TABLE ferry.lanes (
    endpoint        bigint PRIMARY KEY,
    version         bigint NOT NULL DEFAULT 1, -- rises when what the owner has loaded is out of date
    epoch           bigint NOT NULL DEFAULT 1, -- rises when an operator overrules the owner's view of health
    node            bigint,                    -- the owner; 0 while its job waits in River; null asleep
    due_at          timestamptz,               -- the earliest work that no owner has been told of
    paused_until    timestamptz,
    failing_since   timestamptz,
    disabled_at     timestamptz,
    failures        bigint NOT NULL DEFAULT 0,
    stumbles        bigint NOT NULL DEFAULT 0, -- retryable failures in a row, for the breaker
    announced       boolean NOT NULL DEFAULT false,
    pushes          boolean NOT NULL,          -- false for pull endpoints and deleted ones
    disabled_reason text,
    last_error      text
) WITH (fillfactor = 70, vacuum_truncate = false);
CREATE INDEX lanes_due ON ferry.lanes (due_at) WHERE due_at IS NOT NULL;
CREATE INDEX lanes_by_node ON ferry.lanes (node) WHERE node > 0;
CREATE INDEX lanes_unwell ON ferry.lanes (endpoint) WHERE disabled_reason IS NOT NULL OR failing_since IS NOT NULL;

-- A delivery is a row of either owed or finished. Keeping them apart keeps the queue small
-- enough to vacuum in moments, however long the history is.
CREATE TABLE ferry.owed (
    event     bigint NOT NULL,
    endpoint  bigint NOT NULL,
    due_at    timestamptz NOT NULL,       -- its place in the lane
    retry_at  timestamptz,                -- set where a retry must keep its place
    handed_at timestamptz,                -- when a puller last took it
    size      integer NOT NULL,           -- bytes of payload, or of the whole batch
    attempts  integer NOT NULL DEFAULT 0,
    tries     integer NOT NULL DEFAULT 0, -- attempts spent of the retry schedule
    requested integer NOT NULL DEFAULT 0, -- attempts asked for by hand and not yet made
    batch     text COLLATE "C",
    PRIMARY KEY (event, endpoint)
) WITH (vacuum_truncate = false);
CREATE INDEX owed_due ON ferry.owed (endpoint, due_at, event) WHERE size > 0; -- always true, as on events
CREATE INDEX owed_by_endpoint ON ferry.owed (endpoint, event);
CREATE INDEX owed_by_batch ON ferry.owed (batch) WHERE batch IS NOT NULL;

CREATE TABLE ferry.finished (
    event       bigint NOT NULL,
    endpoint    bigint NOT NULL,
    finished_at timestamptz NOT NULL DEFAULT now(),
    status      text COLLATE "C" NOT NULL, -- succeeded, failed or cancelled
    reason      text,                      -- why, where no attempt explains it
    PRIMARY KEY (event, endpoint)
);
CREATE INDEX finished_by_endpoint ON ferry.finished (endpoint, event);
CREATE INDEX finished_badly ON ferry.finished (status, event, endpoint) WHERE status <> 'succeeded';
CREATE INDEX finished_badly_by_endpoint ON ferry.finished (endpoint, status, event) WHERE status <> 'succeeded';

CREATE TABLE ferry.attempts (
    event            bigint NOT NULL,
    endpoint         bigint NOT NULL,
    started_at       timestamptz NOT NULL,
    number           integer NOT NULL,
    duration_ms      integer NOT NULL,
    status_code      smallint,
    error            text,
    batch            text,
    response_headers bytea, -- bytes, because receivers answer with anything
    response_body    bytea,
    PRIMARY KEY (event, endpoint, number)
);

-- One row for each commit of attempts. Folding these into stats later keeps counts exact
-- without a counter that every commit must update.
CREATE TABLE ferry.tallies (
    at        timestamptz NOT NULL DEFAULT now(),
    endpoints bigint[] NOT NULL,
    results   "char"[] NOT NULL, -- the first letter of the delivery's status afterwards
    durations integer[] NOT NULL
);
ALTER TABLE ferry.tallies ALTER endpoints SET STORAGE EXTERNAL, ALTER durations SET STORAGE EXTERNAL;

CREATE TABLE ferry.stats (
    endpoint    bigint NOT NULL, -- 0 for all together
    bucket      timestamptz NOT NULL,
    attempts    bigint NOT NULL,
    succeeded   bigint NOT NULL,
    failed      bigint NOT NULL,
    duration_ms bigint NOT NULL,
    seconds     integer NOT NULL, -- the width of the bucket
    histogram   integer[] NOT NULL,
    PRIMARY KEY (endpoint, seconds, bucket)
) WITH (fillfactor = 70);
CREATE INDEX stats_by_age ON ferry.stats (seconds, bucket);

CREATE TABLE ferry.replays (
    id          text COLLATE "C" PRIMARY KEY,
    endpoint    bigint NOT NULL,
    include     text[] NOT NULL,
    since       timestamptz NOT NULL,
    until       timestamptz NOT NULL,
    first_key   bigint NOT NULL,
    next_key    bigint NOT NULL,
    end_key     bigint NOT NULL,
    queued      bigint NOT NULL DEFAULT 0,
    created_at  timestamptz NOT NULL DEFAULT now(),
    touched_at  timestamptz NOT NULL DEFAULT now(), -- a job last looked at it
    stepped_at  timestamptz,                        -- the due_at of what it last queued
    finished_at timestamptz
);
CREATE INDEX replays_by_endpoint ON ferry.replays (endpoint, id);
CREATE INDEX replays_running ON ferry.replays (id) WHERE finished_at IS NULL;

-- API keys, and the sign-ins and portal links that they gave rise to.
CREATE TABLE ferry.keys (
    id         text COLLATE "C" PRIMARY KEY,
    hash       bytea NOT NULL UNIQUE,
    kind       text NOT NULL,
    scope      text NOT NULL,
    tenant     text NOT NULL,
    name       text NOT NULL,
    parent     text COLLATE "C" NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    expires_at timestamptz
);
CREATE INDEX keys_by_expiry ON ferry.keys (expires_at);

CREATE TABLE ferry.audit (
    key     bigint PRIMARY KEY DEFAULT ferry.new_key(),
    tenant  text COLLATE "C" NOT NULL,
    actor   text NOT NULL,
    action  text NOT NULL,
    subject text NOT NULL,
    detail  text NOT NULL
);
CREATE INDEX audit_by_tenant ON ferry.audit (tenant, key);

CREATE TABLE ferry.event_types (
    name        text COLLATE "C" PRIMARY KEY,
    description text NOT NULL,
    example     bytea,
    schema      bytea,
    updated_at  timestamptz NOT NULL DEFAULT now()
);
