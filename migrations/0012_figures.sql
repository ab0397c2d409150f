-- From here on a duration is null unless it is that of a request, and a batch has one for all its members.
ALTER TABLE ferry.tallies
    ADD starts timestamptz[], -- null if every attempt started in the minute of "at"
    ADD first_event bigint;   -- the lowest key among them

-- histogram keeps the 15 bins that format 1 counted in, and is empty in new rows. Each element of latencies is
-- requests * 65536 + milliseconds, so a row has only the bins that it uses, and says what they stand for.
ALTER TABLE ferry.stats ALTER histogram SET DEFAULT '{}',
    ADD latencies bigint[] NOT NULL DEFAULT '{}',
    ADD first_event bigint NOT NULL DEFAULT 0; -- no attempt in the bucket was for an earlier event

-- Adds up the elements that stand for the same duration.
CREATE FUNCTION ferry.merge_latencies(bins bigint[]) RETURNS bigint[] LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    RETURN ARRAY(SELECT sum(bin >> 16)::bigint * 65536 + (bin & 65535) FROM unnest(bins) AS bin GROUP BY bin & 65535 HAVING sum(bin >> 16) <> 0);
END $$;

-- version is the lane's when the request was made. It is 0 if there was no request, and null in format 1's rows.
ALTER TABLE ferry.attempt_log ADD version integer;
ALTER TABLE ferry.delivery_log ADD version integer,
    ADD resend text COLLATE "C"; -- failed or cancelled, if it had arrived and sending it again ended that way

CREATE OR REPLACE VIEW ferry.all_attempts AS
SELECT event, endpoint, number, started_at, duration_ms, status_code, batch, response_headers, response_body,
    -- Format 1 sent its UTF-8 unconverted, so the stored bytes are the text.
    coalesce(error, convert_to(format1_error, getdatabaseencoding())) AS error, version
FROM ferry.attempt_log
UNION ALL
SELECT event, endpoint, 1, started_at, duration_ms, status_code, batch, response_headers, response_body, NULL::bytea, version
FROM ferry.delivery_log WHERE started_at IS NOT NULL;

-- Whether a delivery that is owed has succeeded before.
CREATE FUNCTION ferry.has_arrived(the_event bigint, the_endpoint bigint) RETURNS boolean LANGUAGE plpgsql STABLE
SET enable_seqscan = off SET plan_cache_mode = force_generic_plan SET jit = off AS $$
BEGIN
    RETURN EXISTS (SELECT FROM ferry.attempt_log WHERE event = the_event AND endpoint = the_endpoint AND error IS NULL AND format1_error IS NULL);
END $$;

-- How an endpoint's requests were addressed before each change of that.
CREATE TABLE ferry.past_requests (
    endpoint      bigint NOT NULL REFERENCES ferry.endpoints ON DELETE CASCADE,
    until_version bigint NOT NULL, -- the lane's first version with the next settings
    since         timestamptz NOT NULL,
    until         timestamptz NOT NULL DEFAULT now(),
    settings      bytea NOT NULL,  -- JSON, with nothing secret
    PRIMARY KEY (endpoint, until_version)
);

-- The requests that have been waiting for their answer long enough for someone to look. Only pages and the API read this.
-- It is logged, because a standby cannot read an unlogged table.
CREATE TABLE ferry.slow_requests (
    endpoint   bigint NOT NULL,
    event      bigint NOT NULL, -- of a batch, any member's
    node       bigint NOT NULL REFERENCES ferry.nodes ON DELETE CASCADE,
    number     integer NOT NULL,
    started_at timestamptz NOT NULL,
    batch      text COLLATE "C",
    PRIMARY KEY (endpoint, event, node)
) WITH (vacuum_truncate = false);

DROP INDEX ferry.lanes_unwell;
CREATE INDEX lanes_unwell ON ferry.lanes (endpoint)
WHERE disabled_reason IS NOT NULL OR failing_since IS NOT NULL OR last_error IS NOT NULL OR paused_until IS NOT NULL;
