-- Raises segments ($1 to $4) and adds their growth to the totals. $5 to $7 give
-- each day's totals. Rows are written in key order, or concurrent flushes would deadlock.
WITH grown AS (
    INSERT INTO weir_segments AS s (project_id, day, epoch, n, growth)
    SELECT project_id, day, epoch, n, n
    FROM unnest($1::text[], $2::date[], $3::bigint[], $4::bigint[]) AS given (project_id, day, epoch, n)
    WHERE day >= (SELECT horizon FROM weir_rules)
    ORDER BY project_id COLLATE "C", day, epoch
    ON CONFLICT (project_id, day, epoch) DO UPDATE SET n = excluded.n, growth = excluded.n - s.n
    WHERE excluded.n > s.n
    RETURNING project_id, day, growth
)
INSERT INTO project_execution_usage AS u (project_id, period_type, period_key, count)
SELECT project_id, period_type, period_key, sum(growth)
FROM grown
JOIN unnest($5::date[], $6::text[], $7::text[]) AS totals (day, period_type, period_key) USING (day)
GROUP BY 1, 2, 3
ORDER BY 1, 2, 3
ON CONFLICT (project_id, period_type, period_key) DO UPDATE SET count = u.count + excluded.count, updated_at = now()
