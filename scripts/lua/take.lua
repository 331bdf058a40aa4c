-- Decides a batch of takes from one provider's budgets, in order.
--
-- KEYS  the provider's hash
-- ARGV  1   "each"; "queue", where a refusal also holds for that tenant's later takes; or "peek", which grants nothing
--       2   the takes, 7 bytes each: tenant (2, counting from 1), plan (2, an index into ARGV), cost (3)
--       3   the number of tenants
--       4…  '', the tenants, the plans
-- Reply for each take "A" (allowed), or a letter (Rate, Held, Breaker), the milliseconds to wait, and a space.
--
-- Invariant: within any span of a limit, no more than its requests are granted to a tenant.

-- A paced caller that comes this late loses nothing.
local PACE_SLACK_US = 50000

local mode, takes = ARGV[1], ARGV[2]
local fields = redis.call('HMGET', KEYS[1], unpack(ARGV, 4, 4 + ARGV[3]))
local p = decode_provider(fields[1])
local open = p.failures >= TRIP_AFTER

-- Returns how long a limit makes a cost wait, or 0.
local function wait_for(a, log, limit, cost)
  local needed = a.n + cost - limit.requests
  if needed <= log.base then return 0 end
  for by, count in string.gmatch(log.marks, '(%d+):(%d+),') do
    if tonumber(count) >= needed then return tonumber(by) + limit.span + 1 - now end
  end
  return max(a.last + limit.span + 1 - now, 1)
end

-- Returns the account after a grant, or nil and the refusal.
local function decide(value, plan, cost)
  if open and now < p.probe then return nil, format('B%d ', p.probe - now) end
  local a = decode_account(value)
  advance(a, plan, cost)
  local held, wait = a.held - now, 0
  if a.n + cost > a.ceiling then held = max(held, a.lapses - now) end
  for i, limit in ipairs(plan) do wait = max(wait, wait_for(a, a[i], limit, cost)) end
  if plan.gap > 0 then wait = max(wait, math.ceil(a.pace / 1000) - now) end
  if held > 0 then return nil, format('H%d ', max(held, wait)) end
  if wait > 0 then return nil, format('R%d ', wait) end

  a.n, a.last = a.n + cost, max(a.last, now)
  if plan.gap > 0 then a.pace = max(a.pace, now * 1000 - PACE_SLACK_US) + cost * plan.gap end
  if open and mode ~= 'peek' then
    p.probes = p.probes + 1
    delay_probe(p)
  end
  return encode_account(a, plan)
end

local plans, refused, changed, reply = {}, {}, {}, {}
local byte, moment = string.byte, format(' %d', now)
for i = 1, #takes / 7 do
  local t1, t2, p1, p2, c1, c2, c3 = byte(takes, i * 7 - 6, i * 7)
  local t, index, cost = t1 * 256 + t2 + 1, p1 * 256 + p2, c1 * 65536 + c2 * 256 + c3
  local plan = plans[index]
  if not plan then
    plan = decode_plan(ARGV[index], p)
    plans[index] = plan
  end
  local value, after, refusal = fields[t], nil, refused[t]
  if not refusal then
    local stamp, free, from, n, last, rest = match(value or '', '^(%S+) (%d+) ()(%d+) (%d+)()')
    if stamp == plan.stamp and not open then
      n, last = tonumber(n) + cost, now - tonumber(last)
      if n <= tonumber(free) and last >= 0 and last <= plan.lull then
        after = sub(value, 1, from - 1) .. format('%d', n) .. moment .. sub(value, rest)
      end
    end
    if not after then after, refusal = decide(value, plan, cost) end
  end
  if after and mode ~= 'peek' then fields[t], changed[t] = after, true end
  if mode == 'queue' then refused[t] = refusal end
  reply[i] = refusal or 'A'
end

local writes, w, shared = {}, 0, encode_provider(p)
if shared ~= fields[1] then fields[1], changed[1] = shared, true end
for t in pairs(changed) do
  writes[w + 1], writes[w + 2], w = ARGV[t + 3], fields[t], w + 2
end
if w > 0 then redis.call('HSET', KEYS[1], unpack(writes)) end
return concat(reply)
