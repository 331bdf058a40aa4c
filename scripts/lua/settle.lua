-- Tells records what the store of record holds, after their segments were saved there.
--
-- KEYS  the dirty set; the records
-- ARGV  "1" if policies have changed; then per record: "day epoch n live bases finished"
--       and its policy. n and finished are what was saved; live is the store's row for the
--       segment, and bases its totals less that row, both as of one moment
-- Reply "ok"
--
-- Invariant: bases and policy versions only rise, and a record leaves the dirty set
-- only when all that it holds has been saved.

local pushed = ARGV[1] == '1'
local held = redis.call('MGET', unpack(KEYS))
local clean = {}

for k = 2, #KEYS do
  local r = decode(held[k])
  if r then
    local day, epoch, n, live, bases, finished = match(ARGV[2 * k - 2], '^(%S+) (%S+) (%S+) (%S+) (%S+) (%S*)$')
    local policy = ARGV[2 * k - 1]
    if tonumber(match(policy, ' (%d+)')) >= tonumber(r.version) then set_policy(r, policy) end
    -- A load under way may have read the old policy.
    if pushed and string.find(r.generation, '?', 1, true) then r.generation = '-' end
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
    end
    local value = encode(r)
    if value ~= held[k] then redis.call('SET', KEYS[k], value) end
  else
    if pushed and held[k] then redis.call('DEL', KEYS[k]) end
    clean[#clean + 1] = KEYS[k]
  end
end
if #clean > 0 then redis.call('SREM', KEYS[1], unpack(clean)) end
return 'ok'
