-- Tells records what the store of record holds, after their segments were saved there.
--
-- KEYS  the dirty set; the records
-- ARGV  per record: "day epoch n live bases finished" and its policy. n and finished are
--       what was saved; live is the store's row for the segment, and bases its totals
--       less that row, both as of one moment
-- Reply "ok"
--
-- Invariant: bases and policy versions only rise, and a record leaves the dirty set
-- only when all that it holds has been saved. A load under way may have read the store
-- before a policy changed or counts were saved, so it loses its ticket.

local held = redis.call('MGET', unpack(KEYS))
local clean, due = {}, {}

for k = 2, #KEYS do
  local r = decode(held[k])
  if r then
    local day, epoch, n, live, bases, finished = match(ARGV[2 * k - 3], '^(%S+) (%S+) (%S+) (%S+) (%S+) (%S*)$')
    local policy = ARGV[2 * k - 2]
    if tonumber(match(policy, ' (%d+)')) >= tonumber(r.version) then set_policy(r, policy) end
    if string.find(r.generation, '?', 1, true) then r.generation = '-' end
    if r.day == day and r.epoch == epoch then
      if string.sub(r.finished, 1, #finished) == finished then
        r.finished = string.sub(r.finished, #finished + 1)
      end
      for p, base in ipairs(numbers(bases)) do
        if base > r.bases[p] then r.bases[p] = base end
      end
      -- The store is ahead, so this record has gone back in time.
      if tonumber(live) > r.n then r.generation = '-' end
      if r.n == tonumber(n) and r.finished == '' then clean[#clean + 1] = KEYS[k] end
    else
      -- It was loaded or began a new day meanwhile, and may lack what was just saved.
      due[#due + 1] = KEYS[k]
    end
    local value = encode(r)
    if value ~= held[k] then redis.call('SET', KEYS[k], value) end
  else
    if held[k] then redis.call('DEL', KEYS[k]) end
    clean[#clean + 1] = KEYS[k]
  end
end
if #due > 0 then redis.call('SADD', KEYS[1], unpack(due)) end
if #clean > 0 then redis.call('SREM', KEYS[1], unpack(clean)) end
return 'ok'
