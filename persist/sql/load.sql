-- Each project's policy and usage. It is one statement, so that the totals and
-- the live segment's row are of the same moment. LIMIT keeps each join a look-up by key.
SELECT own.stop_behavior, own.weekly_rate_limit, own.yearly_rate_limit,
       nullif(p.more_limits, '{}'), coalesce(p.version, 0), coalesce(p.type, ''),
       s.daily, s.monthly, s.live,
       coalesce((SELECT count FROM project_execution_usage u
                 WHERE u.project_id = q.id AND period_type = 'weekly' AND period_key = q.week), 0),
       coalesce((SELECT count FROM project_execution_usage u
                 WHERE u.project_id = q.id AND period_type = 'yearly' AND period_key = q.year), 0),
       t.keys, t.runs, q.day < (SELECT horizon FROM weir_rules)
FROM unnest($1::text[], $2::date[], $3::bigint[], $4::date[], $5::date[], $6::text[], $7::text[])
     WITH ORDINALITY AS q (id, day, epoch, month_first, month_next, week, year, position)
LEFT JOIN LATERAL (SELECT * FROM project_rate_limit WHERE project_id = q.id LIMIT 1) own ON true
LEFT JOIN LATERAL (SELECT * FROM weir_projects WHERE project_id = q.id LIMIT 1) p ON true
CROSS JOIN LATERAL (
    SELECT coalesce(sum(n) FILTER (WHERE day = q.day), 0)::bigint AS daily,
           coalesce(sum(n), 0)::bigint AS monthly,
           coalesce(max(n) FILTER (WHERE day = q.day AND epoch = q.epoch), 0) AS live
    FROM weir_segments WHERE project_id = q.id AND day >= q.month_first AND day < q.month_next
) s
CROSS JOIN LATERAL (
    SELECT array_agg(period_key) AS keys, array_agg(runs) AS runs
    FROM weir_top_ups WHERE project_id = q.id AND last_day >= q.day - 1
) t
ORDER BY q.position
