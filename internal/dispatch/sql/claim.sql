-- Leases the oldest events of some lanes to the round $1. Needs the dispatch lock.
-- For each lane: how many, the earliest queued_at to look at, the lease, and the largest body to return.
WITH head AS MATERIALIZED (
    SELECT lane.n, lane.lease, lane.inline, s.id, s.ctid AS place
    FROM unnest($2::text[], $3::text[], $4::bigint[], $5::timestamptz[], $6::bigint[], $7::bigint[])
         WITH ORDINALITY lane (source, class, wanted, since, lease, inline, n),
    LATERAL (
        SELECT id, ctid FROM weir_event_states
        WHERE status = 'pending' AND line = 'turn' AND source = lane.source AND class = lane.class AND queued_at >= lane.since
        ORDER BY queued_at LIMIT lane.wanted) s
)
UPDATE weir_event_states s SET
    status = 'processing', reason = NULL, attempt = s.attempt + 1, awaited = true, round = $1,
    started_at = statement_timestamp(), due_at = statement_timestamp() + head.lease * interval '1 ms'
FROM head JOIN weir_events e USING (id)
WHERE s.ctid = head.place
RETURNING head.n, s.id, s.attempt, s.failures, s.queued_at, s.cursor,
    coalesce(e.source_event_id, ''), e.size, e.headers, e.query, CASE WHEN e.size <= head.inline THEN e.body END
