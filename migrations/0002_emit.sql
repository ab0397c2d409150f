-- RAISE, for use inside an expression.
CREATE FUNCTION ferry.fail(code text, message text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RAISE EXCEPTION USING ERRCODE = code, MESSAGE = message;
END $$;

-- By index even while the table's statistics say that it is empty.
CREATE FUNCTION ferry.event(tenant text, id text) RETURNS ferry.events LANGUAGE plpgsql SET enable_seqscan = off AS $$
BEGIN
    RETURN (SELECT e FROM ferry.events e WHERE e.tenant = $1 COLLATE "C" AND e.id = $2 COLLATE "C");
END $$;

-- Whether an event counts as gone with its tenant, so that its id is free although its row is not yet.
CREATE FUNCTION ferry.erased(kept ferry.events) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN kept.key <= coalesce((SELECT erased_up_to FROM ferry.tenants WHERE tenant = kept.tenant), 0);
END $$;

-- Whether an event repeats the one that already has its id.
CREATE FUNCTION ferry.repeats(kept ferry.events, type text, data bytea, deliver_at timestamptz)
RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    RETURN kept.type = type AND coalesce(kept.data = data, true) AND kept.deliver_at IS NOT DISTINCT FROM deliver_at
        AND NOT ferry.erased(kept);
END $$;

CREATE FUNCTION ferry.fail_conflict(id text) RETURNS text LANGUAGE sql
RETURN ferry.fail('23505', format('id %L is taken by an event with a different type, data or deliver_at', id));

-- Whether valid JSON nests more than 1,000 levels deep.
CREATE FUNCTION ferry.too_deep(data text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
DECLARE
    -- Any character but a bracket, or a whole string.
    flat CONSTANT text := E'[^][{}"]|"(?:[^"\\\\]|\\\\.)*"';
    rest text COLLATE "C";
BEGIN
    -- One pass of a pattern for 16 levels settles nearly every payload, far sooner than counting does.
    IF data COLLATE "C" ~ ('^' || repeat('(?:' || flat || '|[[{]', 16) || '(?:' || flat || ')*' || repeat('[]}])*', 16) || '$') THEN
        RETURN false;
    END IF;
    rest := replace(data, '{', '[');
    -- With the escapes gone, every second piece between quotes is outside the strings.
    SELECT string_agg(piece, '') INTO rest
    FROM string_to_table(replace(replace(rest, E'\\\\', ''), E'\\"', ''), '"') WITH ORDINALITY AS t (piece, n)
    WHERE n % 2 = 1;
    RETURN (
        SELECT max(depth) > 1000 FROM (
            SELECT sum(opens - 1) OVER (ROWS UNBOUNDED PRECEDING) + 1 AS depth
            FROM string_to_table(replace(rest, '}', ']'), ']') AS piece,
                 LATERAL (SELECT octet_length(piece) - octet_length(replace(piece, '[', '')) AS opens) o
        ) levels);
END $$;

-- Two inserts and nothing else: no NOTIFY, no shared row and, for a new id, no read,
-- so it neither slows nor fails the application's commit.
-- With quiet, a conflicting id gives null instead of an error.
CREATE FUNCTION ferry.emit(tenant text, type text, data text, id text DEFAULT NULL,
    deliver_at timestamptz DEFAULT NULL, traceparent text DEFAULT NULL, quiet boolean DEFAULT false)
RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
#variable_conflict use_variable
DECLARE
    problem text;
    payload bytea;
    new_key bigint;
    micros bigint;
    kept ferry.events;
BEGIN
    -- Trimmed as bytes, which unlike text needs no pass over the whole value.
    payload := btrim(convert_to(data, 'UTF8'), '\x20090a0d');
    problem := CASE
        WHEN tenant IS NULL OR octet_length(tenant) > 128 OR tenant COLLATE "C" !~ '^[A-Za-z0-9_.:@-]+$'
            THEN 'tenant must be 1 to 128 of the characters A-Z a-z 0-9 _ . : @ -'
        WHEN tenant = '_ferry'
            THEN 'tenant _ferry is reserved for Ferry''s own notices'
        WHEN type IS NULL OR octet_length(type) > 128 OR type COLLATE "C" !~ '^[A-Za-z0-9_:/-]+(?:[.][A-Za-z0-9_:/-]+)*$'
            THEN 'type must be 1 to 128 characters: dot-separated words of A-Z a-z 0-9 _ : / -'
        WHEN id <> '' AND (octet_length(id) > 128 OR id COLLATE "C" !~ '^[A-Za-z0-9_:-]+$')
            THEN 'id must be 1 to 128 of the characters A-Z a-z 0-9 _ : -'
        WHEN deliver_at < '1970-01-01Z' OR deliver_at > clock_timestamp() + 366 * interval '24 hours'
            THEN 'deliver_at must be after 1970 and at most 366 days ahead'
        WHEN traceparent <> '' AND traceparent COLLATE "C" !~ '^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$'
            THEN 'traceparent must be a W3C traceparent of 55 characters'
        WHEN payload IS NULL OR payload = ''
            THEN 'data is required: any JSON value'
        WHEN length(payload) > 1048576
            THEN format('data is %s bytes, above the 1 MiB limit', length(payload))
    END;
    IF problem IS NULL THEN
        -- The block writes nothing, so its subtransaction takes no transaction id.
        BEGIN
            IF data::json IS NOT NULL AND length(payload) > 2000 AND ferry.too_deep(data) THEN
                problem := 'data is nested deeper than the limit of 1000 levels';
            END IF;
        EXCEPTION
            WHEN statement_too_complex THEN
                problem := 'data is nested deeper than the limit of 1000 levels';
            WHEN data_exception THEN
                GET STACKED DIAGNOSTICS problem = PG_EXCEPTION_DETAIL;
                problem := 'data is not valid JSON: ' || left(problem, 200);
        END;
    END IF;
    IF problem IS NOT NULL THEN
        RAISE invalid_parameter_value USING MESSAGE = problem;
    END IF;

    new_key := ferry.new_key();
    IF id IS NULL OR id = '' THEN
        -- A UUIDv7 of the key's time and counter, so it is as unique as the key; the rest is random.
        micros := (new_key >> 12) + 1735689600000000;
        id := 'evt_' || encode(int8send((micros / 1000 << 16) + 28672 + micros % 1000 * 4)
            || int8send((new_key % 4096 - 8192 << 50) + (random() * 1e15)::bigint), 'hex')::uuid;
    END IF;
    LOOP
        INSERT INTO ferry.events (key, tenant, id, type, data, deliver_at, traceparent)
        VALUES (new_key, tenant, id, type, payload, deliver_at, nullif(traceparent, ''))
        ON CONFLICT ON CONSTRAINT events_id DO NOTHING;
        IF FOUND THEN
            INSERT INTO ferry.unrouted (event, tenant, type, size, deliver_at) VALUES (new_key, tenant, type, length(payload), deliver_at);
            RETURN id;
        END IF;
        kept := ferry.event(tenant, id);
        EXIT WHEN kept.key IS NOT NULL AND NOT ferry.erased(kept); -- not found: it was pruned just now
        DELETE FROM ferry.events e WHERE e.key = kept.key;
    END LOOP;
    IF ferry.repeats(kept, type, payload, deliver_at) THEN
        RETURN id;
    END IF;
    RETURN CASE WHEN NOT quiet THEN ferry.fail_conflict(id) END;
END $$;

CREATE FUNCTION ferry.emit(tenant text, type text, data json, id text DEFAULT NULL,
    deliver_at timestamptz DEFAULT NULL, traceparent text DEFAULT NULL) RETURNS text LANGUAGE sql
RETURN ferry.emit(tenant, type, data::text, id, deliver_at, traceparent);

CREATE FUNCTION ferry.emit(tenant text, type text, data jsonb, id text DEFAULT NULL,
    deliver_at timestamptz DEFAULT NULL, traceparent text DEFAULT NULL) RETURNS text LANGUAGE sql
RETURN ferry.emit(tenant, type, data::text, id, deliver_at, traceparent);

-- Always empty, so the SELECT grant that RETURNING needs shows nothing.
CREATE VIEW ferry.outbox AS
SELECT NULL::text AS tenant, NULL::text AS type, NULL::text AS data, NULL::text AS id,
       NULL::timestamptz AS deliver_at, NULL::text AS traceparent
WHERE false;

CREATE FUNCTION ferry.outbox_insert() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.id := ferry.emit(NEW.tenant, NEW.type, NEW.data, NEW.id, NEW.deliver_at, NEW.traceparent);
    RETURN NEW;
END $$;
CREATE TRIGGER emit INSTEAD OF INSERT ON ferry.outbox FOR EACH ROW EXECUTE FUNCTION ferry.outbox_insert();

CREATE FUNCTION ferry.grant_emit(role_name name) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('GRANT USAGE ON SCHEMA ferry TO %I', role_name);
    EXECUTE format('GRANT SELECT, INSERT ON ferry.outbox TO %I', role_name);
    EXECUTE format('GRANT EXECUTE ON FUNCTION ferry.emit(text, text, text, text, timestamptz, text, boolean) TO %I', role_name);
END $$;

-- The one function that runs with its owner's rights; every other door leads through it.
REVOKE ALL ON FUNCTION ferry.emit(text, text, text, text, timestamptz, text, boolean) FROM PUBLIC;
