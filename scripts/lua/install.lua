-- Ends the load of records: each starts a new segment.
--
-- KEYS  the dirty set; the records
-- ARGV  "day nexts ends" for today; the new epoch; then per record: its ticket, and
--       either its usage per period and its policy, or, when the store of record did
--       not answer, the highest n known for its live segment and ""
-- Reply the number of records installed
--
-- Invariant: a record is replaced only while it holds the ticket that was taken
-- before the store was read, so what was read is not out of date.

local gen = generation()
local day, nexts, ends = match(ARGV[1], '(%S+) (%S+) (%S+)')
local held = redis.call('MGET', unpack(KEYS))
local installed = 0

for k = 2, #KEYS do
  local ticket, usage, policy = ARGV[3 * k - 3], ARGV[3 * k - 2], ARGV[3 * k - 1]
  if ticket_of(held[k], gen) == ticket then
    local r
    if policy ~= '' then
      r = { n = 0, day = day, nexts = nexts, ends = ends, bases = numbers(usage), finished = '' }
      set_policy(r, policy)
    else
      -- Go on from the old record. The next flush corrects its policy and today's bases.
      r = decode(held[k])
      r.n = math.max(r.n, tonumber(usage))
      finish(r)
      advance(r, ends, day, nexts)
      redis.call('SADD', KEYS[1], KEYS[k])
    end
    r.generation, r.epoch = gen, ARGV[2]
    redis.call('SET', KEYS[k], encode(r))
    installed = installed + 1
  end
end
return text(installed)
