-- Removes all of Ferry but its outbox from an application's database, while the application goes on emitting.
-- This DELETES endpoints, keys and history: run it only as the last step of "Moving out" in sources.md.
-- Run it with psql, as the schema's owner and outside a transaction. It can be interrupted and run again.
DO $$
DECLARE
    outbox_functions CONSTANT name[] := '{are_names, claim, claim_of, data_problem, digest, emit, emit_format1, emitters, enqueue,
        grant_emit, grant_intake, hash, is_generated, is_name, mend_rights, moved_out, name_rule, new_event_id, outbox_insert,
        outbox_version, release_id, too_deep, waiting_digest}';
    emitting text[];
    removal text;
BEGIN
    IF to_regprocedure('ferry.outbox_version()') IS NULL THEN
        RAISE 'this database has no outbox: upgrade it with "ferry migrate" before moving out';
    ELSIF ferry.outbox_version() <> 1 THEN
        RAISE 'this script is for another version of the outbox: use the one that came with your Ferry';
    END IF;
    IF to_regclass('ferry.slots') IS NOT NULL THEN
        IF EXISTS (SELECT FROM ferry.nodes) THEN
            RAISE 'a node runs on this database' USING HINT = 'If this is the application''s, and the node was killed: DELETE FROM ferry.nodes';
        ELSIF EXISTS (SELECT FROM ferry.unrouted) THEN
            RAISE 'events of Ferry 0.1 still wait in ferry.unrouted, and would be lost';
        END IF;
        -- From here on, an emit no longer looks its id up in the history.
        DROP TABLE ferry.slots;
        -- Keeps a forgotten node from making a new, empty Ferry here, which would take events and deliver none.
        CREATE FUNCTION ferry.moved_out() RETURNS boolean LANGUAGE sql RETURN true;
        COMMIT;
    END IF;

    -- A transaction that has emitted already may still look, so wait until those have ended.
    LOOP
        emitting := ARRAY(SELECT virtualtransaction FROM pg_locks WHERE relation = 'ferry.outbox_seq'::regclass
            AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND (emitting IS NULL OR virtualtransaction = ANY (emitting)));
        EXIT WHEN cardinality(emitting) = 0;
        PERFORM pg_sleep(0.1);
    END LOOP;

    SET LOCAL client_min_messages = warning;
    -- Tables come before sequences, some of which are theirs.
    FOREACH removal IN ARRAY ARRAY(
        SELECT format('DROP %s IF EXISTS %s CASCADE', kind, name) FROM (
            SELECT CASE relkind WHEN 'S' THEN 'SEQUENCE' WHEN 'v' THEN 'VIEW' ELSE 'TABLE' END, oid::regclass::text FROM pg_class
            WHERE relnamespace = 'ferry'::regnamespace AND relkind IN ('r', 'v', 'S')
                AND relname NOT IN ('outbox', 'outbox_events', 'outbox_seq', 'ids', 'emitted')
            UNION ALL
            SELECT 'TYPE', oid::regtype::text FROM pg_type WHERE typnamespace = 'ferry'::regnamespace AND typtype = 'e'
            UNION ALL
            SELECT 'FUNCTION', oid::regprocedure::text FROM pg_proc WHERE pronamespace = 'ferry'::regnamespace AND proname <> ALL (outbox_functions)
        ) parts (kind, name) ORDER BY kind = 'SEQUENCE')
    LOOP
        EXECUTE removal;
    END LOOP;
END $$;
