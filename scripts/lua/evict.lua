-- Removes idle records, after their segments were saved.
--
-- KEYS  the dirty set; the records
-- ARGV  the first day that is not idle
-- Reply the number of records removed
--
-- Invariant: a record that decided a run since it was saved has a later day, and stays.

local held = redis.call('MGET', unpack(KEYS))
local removed = 0
for k = 2, #KEYS do
  local r = decode(held[k])
  if r and tonumber(r.day) < tonumber(ARGV[1]) then
    removed = removed + redis.call('DEL', KEYS[k])
  end
end
return text(removed)
