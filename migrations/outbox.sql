-- Ferry's outbox: all that a database needs to emit webhook events in its own transactions.
-- It is one statement for Postgres 15 or later, and needs no superuser, extension or running Ferry.
-- Running it again is safe, and it leaves a newer outbox as it is.
-- It holds no question mark and no word after a colon, which some migration tools take for parameters.
DO $outbox$
DECLARE
    installed integer := 0;
    old_lock_timeout CONSTANT text := current_setting('lock_timeout');
BEGIN
PERFORM pg_advisory_xact_lock(hashtext('ferry'), hashtext('migrate'));
-- CREATE SCHEMA IF NOT EXISTS would demand a right that the owner of a ready-made schema may lack.
IF to_regnamespace('ferry') IS NULL THEN
    CREATE SCHEMA ferry;
END IF;
IF to_regprocedure('ferry.emit(text, text, text, text, timestamptz, text, boolean)') IS NOT NULL THEN
    RAISE 'this database has the schema of Ferry 0.1: upgrade it with "ferry migrate" first';
END IF;
IF to_regprocedure('ferry.outbox_version()') IS NOT NULL THEN
    installed := ferry.outbox_version();
END IF;

IF installed < 1 THEN
    CREATE FUNCTION ferry.outbox_version() RETURNS integer LANGUAGE sql RETURN 1;

    -- Orders events without a clock: one that commits before another is emitted has the lower number.
    CREATE SEQUENCE ferry.outbox_seq;

    -- Events that Ferry has yet to take. Vacuum does not truncate the table, because that locks writers out.
    CREATE TABLE ferry.outbox_events (
        seq         bigint NOT NULL,
        xid         xid8 NOT NULL DEFAULT pg_current_xact_id(),
        emitted_at  timestamptz NOT NULL,
        deliver_at  timestamptz,
        id_given    boolean NOT NULL,
        tenant      text COLLATE "C" NOT NULL,
        id          text COLLATE "C" NOT NULL,
        type        text COLLATE "C" NOT NULL,
        subject     text COLLATE "C",
        traceparent text,
        channels    text[],
        tags        text[],
        data        bytea NOT NULL, -- UTF-8, whatever the database's encoding; jsonb would respell it
        PRIMARY KEY (tenant, seq)
    ) WITH (vacuum_truncate = false, autovacuum_vacuum_scale_factor = 0.05, autovacuum_vacuum_threshold = 1000);
    CREATE INDEX outbox_events_by_xid ON ferry.outbox_events (xid);
    BEGIN
        ALTER TABLE ferry.outbox_events ALTER data SET COMPRESSION lz4;
    EXCEPTION WHEN feature_not_supported THEN NULL; -- lz4 is a build option of Postgres
    END;

    -- The ids that callers gave. Ferry deletes each once its event has been pruned or erased.
    CREATE TABLE ferry.ids (
        seq        bigint NOT NULL,
        claimed_at timestamptz NOT NULL DEFAULT clock_timestamp(),
        digest     bigint NOT NULL,
        tenant     text COLLATE "C" NOT NULL,
        id         text COLLATE "C" NOT NULL,
        PRIMARY KEY (tenant, id)
    );
    CREATE INDEX ids_by_age ON ferry.ids (claimed_at);

    CREATE VIEW ferry.emitted AS
    SELECT tenant, type, convert_from(data, 'UTF8') AS data, id, subject, coalesce(channels, '{}') AS channels,
           coalesce(tags, '{}') AS tags, deliver_at, traceparent, emitted_at, seq
    FROM ferry.outbox_events ORDER BY seq;

    -- The first 64 bits of a SHA-256.
    CREATE FUNCTION ferry.hash(data bytea) RETURNS bigint LANGUAGE sql IMMUTABLE
    RETURN ('x' || encode(substr(sha256(data), 1, 8), 'hex'))::bit(64)::bigint;

    -- What tells a repeat from a conflict. Names hold no control characters, so those can separate them.
    CREATE FUNCTION ferry.digest(type text, data_hash bigint, deliver_at timestamptz, subject text, channels text[], tags text[])
    RETURNS bigint LANGUAGE sql STABLE
    RETURN ferry.hash(int8send(data_hash) || timestamptz_send(coalesce(deliver_at, '-infinity')) || convert_to(
        type || chr(10) || coalesce(subject, '') || chr(10) || coalesce(array_to_string(channels, chr(9)), '')
             || chr(10) || coalesce(array_to_string(tags, chr(9)), ''), 'UTF8'));

    -- A UUIDv7 that holds its microsecond, so that Ferry finds the event without an index. 8fe1 marks it as generated.
    CREATE FUNCTION ferry.new_event_id(emitted_at timestamptz) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        micros CONSTANT bigint := date_part('epoch', emitted_at - timestamptz '2025-01-01 00:00:00+00') * 1000000;
    BEGIN
        RETURN 'evt_' || (encode(int8send((micros / 1000 + 1735689600000 << 16) + 28672 + micros % 1000 * 4), 'hex')
            || '8fe1' || substr(gen_random_uuid()::text, 25))::uuid;
    END $$;

    CREATE FUNCTION ferry.is_generated(id text) RETURNS boolean LANGUAGE sql IMMUTABLE
    RETURN id COLLATE "C" LIKE 'evt_________-____-7___-8fe1-____________';

    -- Takes an id for an event, and returns new, or else repeat or conflict. It waits for an open transaction
    -- that has taken the same id. Where Ferry keeps its history in this database, that has the last word.
    CREATE FUNCTION ferry.claim(the_tenant text, the_id text, the_digest bigint, the_seq bigint) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        generated CONSTANT boolean := ferry.is_generated(the_id);
        -- No emit reads this table, so dropping it first lets the history be dropped while applications emit.
        has_history CONSTANT boolean := to_regclass('ferry.slots') IS NOT NULL;
        earlier_seq bigint;
        known bigint;
    BEGIN
        LOOP
            INSERT INTO ferry.ids (seq, digest, tenant, id) VALUES (the_seq, the_digest, the_tenant, the_id) ON CONFLICT DO NOTHING;
            IF FOUND THEN
                -- Generated ids, and those of Ferry 0.1, have no row in ids.
                known := CASE WHEN generated THEN ferry.waiting_digest(the_tenant, the_id, NULL) END;
                IF known IS NULL AND has_history THEN
                    known := CASE WHEN generated THEN ferry.stored_digest(the_tenant, the_id) ELSE ferry.format1_digest(the_tenant, the_id) END;
                END IF;
                IF known IS NULL THEN
                    RETURN 'new';
                END IF;
                PERFORM ferry.release_id(the_tenant, the_id, the_seq);
                EXIT;
            END IF;
            SELECT c.seq, c.digest INTO earlier_seq, known FROM ferry.claim_of(the_tenant, the_id) c;
            IF known IS NOT NULL AND has_history THEN
                -- In this order, because an event is stored before it leaves the outbox.
                known := coalesce(ferry.waiting_digest(the_tenant, the_id, earlier_seq), ferry.stored_digest(the_tenant, the_id));
            END IF;
            EXIT WHEN known IS NOT NULL;
            PERFORM ferry.release_id(the_tenant, the_id, earlier_seq); -- its event has been pruned or erased
        END LOOP;
        RETURN CASE WHEN known = the_digest THEN 'repeat' ELSE 'conflict' END;
    END $$;

    -- These three go by index even while the statistics say that the tables are empty.
    CREATE FUNCTION ferry.claim_of(text, text) RETURNS SETOF ferry.ids LANGUAGE plpgsql SET enable_seqscan = off AS $$
    BEGIN
        RETURN QUERY SELECT * FROM ferry.ids WHERE tenant = $1 COLLATE "C" AND id = $2 COLLATE "C";
    END $$;

    CREATE FUNCTION ferry.release_id(text, text, bigint) RETURNS void LANGUAGE plpgsql SET enable_seqscan = off AS $$
    BEGIN
        DELETE FROM ferry.ids WHERE tenant = $1 COLLATE "C" AND id = $2 COLLATE "C" AND seq = $3;
    END $$;

    -- Without the event's number, this reads all that the tenant has waiting.
    CREATE FUNCTION ferry.waiting_digest(text, text, bigint) RETURNS bigint LANGUAGE plpgsql SET enable_seqscan = off AS $$
    BEGIN
        RETURN (SELECT ferry.digest(type, ferry.hash(data), deliver_at, subject, channels, tags) FROM ferry.outbox_events
                WHERE tenant = $1 COLLATE "C" AND id = $2 COLLATE "C" AND seq BETWEEN coalesce($3, 0) AND coalesce($3, 9223372036854775807)
                LIMIT 1);
    END $$;

    -- Adds a checked event, and returns what ferry.claim does. It sends no NOTIFY and locks no shared row,
    -- so it neither slows nor fails the application's commit.
    CREATE FUNCTION ferry.enqueue(the_tenant text, the_type text, payload bytea, the_id text, given boolean, emitted timestamptz,
        due timestamptz DEFAULT NULL, trace text DEFAULT NULL, the_subject text DEFAULT NULL,
        the_channels text[] DEFAULT NULL, the_tags text[] DEFAULT NULL) RETURNS text LANGUAGE plpgsql AS $$
    DECLARE
        the_seq CONSTANT bigint := nextval('ferry.outbox_seq');
        outcome text := 'new';
    BEGIN
        IF given THEN
            outcome := ferry.claim(the_tenant, the_id, ferry.digest(the_type, ferry.hash(payload), due, the_subject, the_channels, the_tags), the_seq);
        END IF;
        IF outcome = 'new' THEN
            INSERT INTO ferry.outbox_events (seq, emitted_at, deliver_at, id_given, tenant, id, type, subject, traceparent, channels, tags, data)
            VALUES (the_seq, emitted, due, given, the_tenant, the_id, the_type, nullif(the_subject, ''), nullif(trace, ''),
                    nullif(the_channels, '{}'), nullif(the_tags, '{}'), payload);
        END IF;
        RETURN outcome;
    END $$;

    -- The rule for a tenant, id, subject, channel or tag. It reads the UTF-8 bytes, so it holds in any encoding.
    CREATE FUNCTION ferry.is_name(name text) RETURNS boolean LANGUAGE plpgsql STABLE AS $$
    DECLARE
        space CONSTANT text := '(20|c2a0|e19a80|e2808[0-9a]|e280a[89f]|e2819f|e38080)';
    BEGIN
        IF name COLLATE "C" ~ '^[!-~]+$' THEN
            RETURN octet_length(name) <= 256;
        END IF;
        RETURN coalesce(length(convert_to(name, 'UTF8')) BETWEEN 1 AND 256
            AND encode(convert_to(name, 'UTF8'), 'hex') COLLATE "C" !~ ('^(..)*([01].|7f|c2[89].)|^' || space || '|' || space || '$'), false);
    END $$;

    CREATE FUNCTION ferry.name_rule() RETURNS text LANGUAGE sql IMMUTABLE
    RETURN '1 to 256 bytes, without control characters or white space at the ends';

    CREATE FUNCTION ferry.are_names(names text[]) RETURNS boolean LANGUAGE plpgsql STABLE STRICT AS $$
    BEGIN
        IF cardinality(names) = 0 THEN
            RETURN true;
        END IF;
        RETURN cardinality(names) <= 10 AND array_ndims(names) = 1 AND (SELECT bool_and(ferry.is_name(name)) FROM unnest(names) name);
    END $$;

    -- Whether valid JSON nests more than 1,000 levels deep.
    CREATE OR REPLACE FUNCTION ferry.too_deep(data text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$
    DECLARE
        -- Any character but a bracket, or a whole string.
        flat CONSTANT text := E'[^][{}"]|"([^"\\\\]|\\\\.)*"';
        rest text COLLATE "C";
    BEGIN
        -- One pass of a pattern for 16 levels settles nearly every payload, far sooner than counting does.
        IF data COLLATE "C" ~ ('^' || repeat('(' || flat || '|[[{]', 16) || '(' || flat || ')*' || repeat('[]}])*', 16) || '$') THEN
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

    -- Why bytes are not an event's data, or null. The block writes nothing, so its subtransaction takes no transaction id.
    CREATE FUNCTION ferry.data_problem(payload bytea) RETURNS text LANGUAGE plpgsql STABLE AS $$
    DECLARE
        deep CONSTANT text := 'data is nested deeper than the limit of 1000 levels';
        document text;
    BEGIN
        IF coalesce(length(payload), 0) NOT BETWEEN 1 AND 1048576 THEN
            RETURN CASE WHEN length(payload) > 0 THEN format('data is %s bytes, above the 1 MiB limit', length(payload))
                ELSE 'data is required: any JSON value' END;
        ELSIF getdatabaseencoding() = 'UTF8' THEN
            document := convert_from(payload, 'UTF8');
        ELSE
            -- The database may lack some of the characters, so an x stands in for each byte outside ASCII.
            document := replace(encode(convert(payload, 'UTF8', 'UTF8'), 'escape'), E'\\\\', E'\\/');
            document := replace(regexp_replace(document COLLATE "C", E'\\\\[0-7]{3}', 'x', 'g'), E'\\/', E'\\');
        END IF;
        RETURN CASE WHEN document::json IS NOT NULL AND length(payload) > 2000 AND ferry.too_deep(document) THEN deep END;
    EXCEPTION
        WHEN statement_too_complex THEN
            RETURN deep;
        WHEN character_not_in_repertoire THEN
            RETURN 'data is not valid UTF-8';
        WHEN data_exception THEN
            GET STACKED DIAGNOSTICS document = PG_EXCEPTION_DETAIL;
            RETURN 'data is not valid JSON: ' || left(document, 200);
    END $$;

    -- The one function that runs with its owner's rights; every other way to emit leads through it.
    -- With quiet, a conflicting id gives null instead of an error.
    CREATE FUNCTION ferry.emit(tenant text, type text, data bytea, id text DEFAULT NULL, deliver_at timestamptz DEFAULT NULL,
        traceparent text DEFAULT NULL, quiet boolean DEFAULT false, subject text DEFAULT NULL, channels text[] DEFAULT NULL, tags text[] DEFAULT NULL)
    RETURNS text LANGUAGE plpgsql SECURITY DEFINER SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        payload CONSTANT bytea := btrim(data, E'\\x20090a0d'::bytea);
        emitted CONSTANT timestamptz := clock_timestamp();
        given CONSTANT boolean := coalesce(id <> '', false);
        problem text;
    BEGIN
        -- Postgres prepares each expression anew in every transaction, so the optional fields have one of their own.
        problem := CASE
            WHEN NOT ferry.is_name(tenant) THEN 'tenant must be ' || ferry.name_rule()
            WHEN tenant = '_ferry' THEN 'tenant _ferry is reserved for Ferry''s own notices'
            WHEN type IS NULL OR octet_length(type) > 128 OR type COLLATE "C" !~ '^[A-Za-z0-9_:/-]+([.][A-Za-z0-9_:/-]+)*$'
                THEN 'type must be 1 to 128 characters: dot-separated words of A-Z a-z 0-9 _ : / -'
            WHEN given AND NOT ferry.is_name(id) THEN 'id must be ' || ferry.name_rule()
        END;
        IF problem IS NULL AND num_nonnulls(subject, channels, tags, deliver_at, traceparent) > 0 THEN
            problem := CASE
                WHEN subject <> '' AND NOT ferry.is_name(subject) THEN 'subject must be ' || ferry.name_rule()
                WHEN NOT ferry.are_names(channels) THEN 'channels must be up to 10 names of ' || ferry.name_rule()
                WHEN NOT ferry.are_names(tags) THEN 'tags must be up to 10 names of ' || ferry.name_rule()
                WHEN deliver_at < to_timestamp(0) OR deliver_at > emitted + make_interval(hours => 366 * 24)
                    THEN 'deliver_at must be after 1970 and at most 366 days ahead'
                WHEN traceparent <> '' AND traceparent COLLATE "C" !~ '^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$'
                    THEN 'traceparent must be a W3C traceparent of 55 characters'
            END;
        END IF;
        problem := coalesce(problem, ferry.data_problem(payload));
        IF problem IS NOT NULL THEN
            RAISE invalid_parameter_value USING MESSAGE = problem;
        END IF;
        IF NOT given THEN
            id := ferry.new_event_id(emitted);
        END IF;
        IF ferry.enqueue(tenant, type, payload, id, given, emitted, deliver_at, traceparent, subject, channels, tags) <> 'conflict' THEN
            RETURN id;
        ELSIF quiet THEN
            RETURN NULL;
        END IF;
        RAISE unique_violation USING MESSAGE = format('id %L is taken by an event with different content', id);
    END $$;

    -- data may also be text, json or jsonb, and tenant of any type, such as uuid or integer.
    DECLARE
        tenant_type text;
        data_type text;
    BEGIN
        FOR tenant_type, data_type IN SELECT * FROM unnest('{text, anyelement}'::text[]) t, unnest('{text, json, jsonb}'::text[]) d LOOP
            EXECUTE format($f$
                CREATE FUNCTION ferry.emit(tenant %s, type text, data %s, id text DEFAULT NULL, deliver_at timestamptz DEFAULT NULL,
                    traceparent text DEFAULT NULL, quiet boolean DEFAULT false, subject text DEFAULT NULL,
                    channels text[] DEFAULT NULL, tags text[] DEFAULT NULL) RETURNS text LANGUAGE sql
                AS 'SELECT ferry.emit($1::text, $2, pg_catalog.convert_to($3::text, ''UTF8''), $4, $5, $6, $7, $8, $9, $10)'
            $f$, tenant_type, data_type);
        END LOOP;
    END;

    -- The roles that may emit, without the owner.
    CREATE FUNCTION ferry.emitters() RETURNS SETOF oid LANGUAGE sql STABLE AS $$
        SELECT DISTINCT a.grantee FROM pg_catalog.pg_proc p, pg_catalog.aclexplode(p.proacl) a
        WHERE p.pronamespace = 'ferry'::regnamespace AND p.prosecdef AND a.grantee NOT IN (0, p.proowner)
    $$;

    -- Takes from emitting roles, and from PUBLIC, whatever default privileges or a restore gave them beyond the right to emit.
    CREATE FUNCTION ferry.mend_rights() RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
    DECLARE
        change text;
    BEGIN
        FOR change IN
            SELECT format('REVOKE ALL ON FUNCTION %s FROM PUBLIC', oid::regprocedure) FROM pg_proc
            WHERE pronamespace = 'ferry'::regnamespace AND prosecdef AND has_function_privilege('public', oid, 'EXECUTE')
            UNION ALL
            -- Every form of emit, because default privileges may withhold new functions from PUBLIC.
            SELECT format('GRANT EXECUTE ON FUNCTION %s TO %s', oid::regprocedure, emitter::regrole) FROM pg_proc, ferry.emitters() emitter
            WHERE pronamespace = 'ferry'::regnamespace AND proname = 'emit'
                AND (NOT has_function_privilege(emitter, oid, 'EXECUTE') OR prosecdef AND has_function_privilege('public', oid, 'EXECUTE'))
            UNION ALL
            SELECT format('REVOKE %s ON %s FROM %s CASCADE', string_agg(a.privilege_type, ', '), o.name,
                CASE a.grantee WHEN 0 THEN 'PUBLIC' ELSE a.grantee::regrole::text END)
            FROM (SELECT 'TABLE ' || oid::regclass, relname, relowner, relacl FROM pg_class WHERE relnamespace = 'ferry'::regnamespace
                  UNION ALL SELECT 'SCHEMA ferry', '', nspowner, nspacl FROM pg_namespace WHERE nspname = 'ferry') o (name, relation, owner, acl),
                aclexplode(o.acl) a
            -- Not by o.name, whose spelling depends on the session's settings.
            WHERE (o.relation, a.privilege_type) NOT IN (('', 'USAGE'), ('outbox', 'SELECT'), ('outbox', 'INSERT'))
                AND CASE WHEN a.grantee = 0 THEN true ELSE a.grantee <> o.owner AND EXISTS (
                    SELECT FROM ferry.emitters() emitter WHERE pg_has_role(emitter, a.grantee, 'USAGE') AND NOT pg_has_role(emitter, o.owner, 'USAGE')) END
                -- Only grant_intake gives rights on single columns, so they mark Ferry's own role.
                AND NOT EXISTS (SELECT FROM pg_attribute, aclexplode(attacl) c WHERE attrelid = 'ferry.ids'::regclass AND c.grantee = a.grantee)
            GROUP BY o.name, a.grantee
        LOOP
            EXECUTE change;
        END LOOP;
    END $$;

    -- Lets an application's role emit, and do nothing else.
    CREATE OR REPLACE FUNCTION ferry.grant_emit(role_name name) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        EXECUTE format('GRANT USAGE ON SCHEMA ferry TO %I', role_name);
        EXECUTE format('GRANT SELECT, INSERT ON ferry.outbox TO %I', role_name);
        EXECUTE format('GRANT EXECUTE ON FUNCTION ferry.emit(text, text, bytea, text, timestamptz, text, boolean, text, text[], text[]) TO %I', role_name);
        PERFORM ferry.mend_rights();
    END $$;

    -- Lets Ferry's role take events from this database.
    CREATE FUNCTION ferry.grant_intake(role_name name) RETURNS void LANGUAGE plpgsql AS $$
    BEGIN
        EXECUTE format('GRANT USAGE ON SCHEMA ferry TO %I', role_name);
        EXECUTE format('GRANT SELECT, DELETE ON ferry.outbox_events TO %I', role_name);
        EXECUTE format('GRANT SELECT (seq, claimed_at, tenant, id), DELETE ON ferry.ids TO %I', role_name);
        EXECUTE format('GRANT SELECT ON ferry.outbox_seq TO %I', role_name);
        EXECUTE format('GRANT EXECUTE ON FUNCTION ferry.outbox_version() TO %I', role_name);
    END $$;
END IF;

-- For ORMs and COPY. The view is always empty, so the SELECT grant that RETURNING needs shows nothing.
-- An open transaction that has used an older form of it puts this step off until the next run.
IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = to_regclass('ferry.outbox') AND attname = 'tags') THEN
    BEGIN
        SET LOCAL lock_timeout = '500ms';
        CREATE OR REPLACE VIEW ferry.outbox AS
        SELECT NULL::text AS tenant, NULL::text AS type, NULL::text AS data, NULL::text AS id, NULL::timestamptz AS deliver_at,
               NULL::text AS traceparent, NULL::text AS subject, NULL::text[] AS channels, NULL::text[] AS tags
        WHERE false;
        CREATE OR REPLACE FUNCTION ferry.outbox_insert() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            NEW.id := ferry.emit(NEW.tenant, NEW.type, NEW.data, NEW.id, NEW.deliver_at, NEW.traceparent, false, NEW.subject, NEW.channels, NEW.tags);
            RETURN NEW;
        END $$;
        CREATE OR REPLACE TRIGGER emit INSTEAD OF INSERT ON ferry.outbox FOR EACH ROW EXECUTE FUNCTION ferry.outbox_insert();
        PERFORM set_config('lock_timeout', old_lock_timeout, true);
    EXCEPTION WHEN lock_not_available THEN NULL;
    END;
END IF;

PERFORM ferry.mend_rights();
END $outbox$;
