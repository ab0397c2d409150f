-- An event without tags has no entry here. With fastupdate, an accept would now and then stall to flush the others' entries.
DO $$
DECLARE
    log text;
BEGIN
    FOR log IN SELECT 'event_log' UNION ALL SELECT 'event_log_' || slot FROM generate_series(1, 7) slot LOOP
        EXECUTE format('CREATE INDEX %1$s_by_tag ON ferry.%1$s USING gin (tags) WITH (fastupdate = off) WHERE tags IS NOT NULL', log);
    END LOOP;
END $$;

-- Work on many deliveries in the background: a retry, a cancel, a replay or a broadcast.
CREATE TABLE ferry.bulk_actions (
    key         bigint PRIMARY KEY GENERATED ALWAYS AS IDENTITY,
    id          text COLLATE "C" NOT NULL UNIQUE,
    action      text NOT NULL,
    tenant      text COLLATE "C" NOT NULL, -- empty if it spans tenants
    endpoint_id text COLLATE "C" NOT NULL, -- empty if it spans endpoints
    filter      bytea NOT NULL,            -- JSON: the rest of the filter
    since       timestamptz,
    until       timestamptz,
    statuses    text[] NOT NULL,           -- of the deliveries that it takes, or missed
    matched     bigint,                    -- null if they were not counted
    queued      bigint NOT NULL DEFAULT 0,
    succeeded   bigint NOT NULL DEFAULT 0,
    failed      bigint NOT NULL DEFAULT 0,
    cancelled   bigint NOT NULL DEFAULT 0,
    unknown     bigint NOT NULL DEFAULT 0,
    stopped     boolean NOT NULL DEFAULT false,
    created_at  timestamptz NOT NULL DEFAULT now(),
    due_at      timestamptz NOT NULL DEFAULT now() + interval '5s', -- when it needs another job; a running one puts this off
    queued_at   timestamptz,               -- when it had nothing more to queue
    finished_at timestamptz,               -- when the last of what it queued had ended
    -- Of a broadcast:
    event       bytea,                     -- JSON; null once its deliveries are among the items
    data        bytea,                     -- null once it has no more to emit
    tenants     bigint NOT NULL DEFAULT 0, -- that have the event
    last_tenant text COLLATE "C" NOT NULL DEFAULT ''
) WITH (fillfactor = 70);
CREATE INDEX bulk_actions_by_tenant ON ferry.bulk_actions (tenant, key);
CREATE INDEX bulk_actions_running ON ferry.bulk_actions (key) WHERE finished_at IS NULL;

-- What an action has yet to do for one endpoint. Each goes at its own endpoint's pace.
CREATE TABLE ferry.bulk_parts (
    action         bigint NOT NULL,
    endpoint       bigint NOT NULL,
    first_key      bigint NOT NULL,
    next_key       bigint NOT NULL,
    end_key        bigint NOT NULL,
    first_position bigint, -- of what it last queued
    last_position  bigint,
    PRIMARY KEY (action, endpoint)
) WITH (fillfactor = 70);

-- The deliveries that an action has queued, until their outcome is counted.
CREATE TABLE ferry.bulk_items (
    action   bigint NOT NULL,
    endpoint bigint NOT NULL,
    event    bigint NOT NULL,
    PRIMARY KEY (action, endpoint, event)
) WITH (vacuum_truncate = false);

-- Format 1 kept no outcome of what its replays queued. Those that are running go on from where they are.
WITH copied AS (
    INSERT INTO ferry.bulk_actions (id, action, tenant, endpoint_id, filter, since, until, statuses, queued, unknown, created_at, due_at, queued_at, finished_at)
    SELECT r.id, 'replay', p.tenant, p.id, '{}', r.since, r.until, r.include, r.queued, r.queued, r.created_at, now(), r.finished_at, r.finished_at
    FROM ferry.replays r JOIN ferry.endpoints p ON p.key = r.endpoint WHERE NOT p.deleted ORDER BY r.id
    RETURNING key, id
)
INSERT INTO ferry.bulk_parts (action, endpoint, first_key, next_key, end_key)
SELECT copied.key, endpoint, first_key, next_key, end_key FROM copied JOIN ferry.replays USING (id) WHERE finished_at IS NULL;
DROP TABLE ferry.replays;
