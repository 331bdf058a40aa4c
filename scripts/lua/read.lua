-- Reads records without changing them.
--
-- KEYS  the dirty set (unused); the records
-- Reply lines: the time as "seconds microseconds"; each record's value, or nothing

local time = redis.call('TIME')
local held = redis.call('MGET', unpack(KEYS))
held[1] = time[1] .. ' ' .. time[2]
for k = 2, #KEYS do held[k] = held[k] or '' end
return concat(held, '\n')
