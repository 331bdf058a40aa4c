-- Shared by the budget scripts, and put in front of each: the state of one provider.
--
-- It is one hash, so Redis keeps or loses all of it. Times are in Unix milliseconds.
--
-- The field '' holds what all tenants share. If it is missing, the hash was lost.
--
--   generation  of the server that last wrote it
--   lost        when the hash was found missing, or 0
--   restarted   when the generation last changed, which may have undone recent grants, or 0
--   failures    5xx answers in a row; failed is when the last came
--   probes      grants since the breaker opened; probe is when the next is due
--
-- Every other field is a tenant's account:
--
--   stamp, free  under the plan with this stamp, n may reach free with no look at the rest
--   n, last      all that was ever granted, and when the last of it was
--   held         the provider has said to wait until then
--   ceiling      the provider has said that n may go no higher, until lapses
--   pace         while paced, when the next grant is due, in microseconds
--   then a log for each limit, as ";per base top marks"
--
-- A mark "time:count," says that the first count of n had been granted by that time. base is
-- the count of the last mark that has left the window, and top that of the newest mark. So
-- n - base is never less than what the window holds. A mark is set for every PARTS-th of a
-- limit, so a log has about PARTS marks, and n - base is too high by less than one part.
--
-- A plan is a budget's limits, as "version requests:per:span …". A grant counts for span.

local PARTS = 50
local TRIP_AFTER, QUIET_MS = 5, 60000
local RESTART_PACE_MS = 60000

local match, find, sub, format, concat = string.match, string.find, string.sub, string.format, table.concat
local tonumber, max, min = tonumber, math.max, math.min

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function decode_provider(value)
  local gen, lost, restarted, failures, failed, probes, probe = match(value or '', '^(%S+) (%d+) (%d+) (%d+) (%d+) (%d+) (%d+)$')
  local p = {
    generation = generation(), lost = tonumber(lost or now), restarted = tonumber(restarted or 0),
    failures = tonumber(failures or 0), failed = tonumber(failed or 0), probes = tonumber(probes or 0), probe = tonumber(probe or 0),
  }
  if gen and gen ~= p.generation then p.restarted = now end
  -- Some workflows report only failures, so silence closes the breaker too.
  if now - p.failed > QUIET_MS then p.failures = 0 end
  return p
end

local function encode_provider(p)
  return format('%s %d %d %d %d %d %d', p.generation, p.lost, p.restarted, p.failures, p.failed, p.probes, p.probe)
end

local function delay_probe(p)
  p.probe = now + min(5000 * 2 ^ min(p.probes, 3), 30000)
end

local function decode_plan(text, p)
  -- A log gets a mark after a lull, so that an idle budget is whole again.
  local plan = { stamp = format('%s.%d', match(text, '^%d+'), p.restarted), lull = math.huge, gap = 0, paced = 0 }
  for requests, per, span in string.gmatch(text, '(%d+):(%d+):(%d+)') do
    local limit = { requests = tonumber(requests), per = tonumber(per), span = tonumber(span) }
    limit.part, limit.lull = math.ceil(limit.requests / PARTS), limit.per / 4
    plan[#plan + 1], plan.lull = limit, min(plan.lull, limit.lull)
    local paced = max(p.lost + limit.span, p.restarted + min(limit.span, RESTART_PACE_MS))
    if now < paced then
      plan.gap, plan.paced = max(plan.gap, math.ceil(limit.span * 1000 / limit.requests)), max(plan.paced, paced)
    end
  end
  return plan
end

local function decode_account(value)
  local n, last, held, ceiling, lapses, pace, at = match(value or '', '^%S+ %d+ (%d+) (%d+) (%d+) (%d+) (%d+) (%d+)()')
  if not n then return { n = 0, last = 0, held = 0, ceiling = 0, lapses = 0, pace = 0 } end
  local a = { n = tonumber(n), last = tonumber(last), held = tonumber(held), ceiling = tonumber(ceiling), lapses = tonumber(lapses), pace = tonumber(pace) }
  while at <= #value do
    local per, base, top, from = match(value, '^;(%d+) (%d+) (%d+)()', at)
    at = find(value, ';', from, true) or #value + 1
    a[#a + 1] = { per = tonumber(per), base = tonumber(base), top = tonumber(top), marks = sub(value, from + 1, at - 1) }
  end
  return a
end

-- Gives an account a log for each limit of the plan, ready for a grant of cost, and with nothing in it
-- that has left its window. Marks are true of any window, so a new limit starts from the nearest log.
local function advance(a, plan, cost)
  local logs = {}
  for i, limit in ipairs(plan) do
    local from = a[#a] or { base = a.n, top = a.n, marks = '' }
    for j = #a - 1, 1, -1 do
      if a[j].per >= limit.per then from = a[j] end
    end
    local base, top, marks, at = from.base, from.top, from.marks, 1
    if a.n > top and (a.n + cost - top > limit.part or now - a.last > limit.lull) then
      top, marks = a.n, marks .. format('%d:%d,', a.last, a.n)
    end
    while at <= #marks do
      local by, count, after = match(marks, '^(%d+):(%d+),()', at)
      if tonumber(by) + limit.span >= now then break end
      base, at = tonumber(count), after
    end
    logs[i] = { per = limit.per, base = base, top = top, marks = at > 1 and sub(marks, at) or marks }
  end
  for i = 1, max(#a, #logs) do a[i] = logs[i] end
end

-- With no plan, the next grant takes a look at everything.
local function encode_account(a, plan)
  local free, parts = 0, { '' }
  if plan and plan.gap == 0 and a.held <= now then
    free = a.lapses > now and a.ceiling or math.huge
    for i, limit in ipairs(plan) do free = min(free, a[i].base + limit.requests, a[i].top + limit.part) end
  end
  for i, log in ipairs(a) do
    parts[2 * i], parts[2 * i + 1] = format(';%d %d %d ', log.per, log.base, log.top), log.marks
  end
  parts[1] = format('%s %d %d %d %d %d %d %d', plan and plan.stamp or '-', free, a.n, a.last, a.held, a.ceiling, a.lapses, a.pace)
  return concat(parts)
end

