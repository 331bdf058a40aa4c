-- Lists the lanes that have an event in the line $1, with one index probe a lane, however long it is.
-- It walks backwards, since delivered events leave dead entries at a lane's front until a vacuum.
WITH RECURSIVE lane AS (
    (SELECT source, class FROM weir_event_states WHERE status = 'pending' AND line = $1
     ORDER BY source DESC, class DESC, queued_at DESC LIMIT 1)
    UNION ALL
    SELECT next.* FROM lane, LATERAL (
        SELECT source, class FROM weir_event_states s
        WHERE status = 'pending' AND line = $1 AND (s.source, s.class) < (lane.source, lane.class)
        ORDER BY source DESC, class DESC, queued_at DESC LIMIT 1) next
)
SELECT source, class FROM lane
