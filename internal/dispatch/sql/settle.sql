-- Applies what became of some attempts. A change holds only while its attempt is the event's
-- latest and still awaited, so one that comes late or twice is harmless. Needs the dispatch lock.
UPDATE weir_event_states s SET
    status    = c.status,
    reason    = c.reason,
    awaited   = c.awaited,
    failures  = c.failures,
    escalated = false,
    line      = CASE WHEN c.status = 'pending' THEN 'retry' ELSE s.line END,
    -- The hook may report a sleeping execution before the target's answer has been stored.
    parked    = c.status = 'processing' AND (c.parked OR s.parked),
    due_at    = CASE WHEN c.status = 'processing' AND s.parked AND NOT c.parked THEN s.due_at
                     WHEN c.status IN ('pending', 'processing') THEN statement_timestamp() + c.wait * interval '1 ms' END,
    ended_at  = CASE WHEN c.status NOT IN ('pending', 'processing') THEN statement_timestamp() END,
    evidence  = s.evidence[cardinality(s.evidence) - 18:] || c.evidence,
    result    = coalesce(c.result, s.result)
FROM unnest($1::uuid[], $2::uuid[], $3::text[], $4::text[], $5::text[], $6::boolean[], $7::boolean[], $8::bigint[], $9::bigint[], $10::bytea[])
     c (id, round, status, reason, evidence, awaited, parked, failures, wait, result)
WHERE s.id = c.id AND s.round = c.round AND s.awaited
