-- Moves up to $6 pending events that are past their lane's greatest age to the review queue. Needs the dispatch lock.
UPDATE weir_event_states s SET status = 'expired', reason = old.reason, due_at = NULL, ended_at = statement_timestamp()
FROM (
    SELECT id, lane.reason
    FROM unnest($1::text[], $2::text[], $3::text[], $4::bigint[], $5::text[]) lane (line, source, class, max_age, reason),
    LATERAL (
        SELECT id FROM weir_event_states
        WHERE status = 'pending' AND line = lane.line AND source = lane.source AND class = lane.class
          AND queued_at < statement_timestamp() - lane.max_age * interval '1 ms'
        ORDER BY queued_at LIMIT $6) head
    LIMIT $6) old
WHERE s.id = old.id
