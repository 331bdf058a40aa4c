-- Decides a batch of runs, in order.
--
-- KEYS  the dirty set; the projects' records; a key for each run with a request id
-- ARGV  1    the number of records
--       2    the runs, 9 bytes each: record (2, an index into KEYS), cost (3), whether it counts,
--            whether it passes any limit, whether it has a request id, and how often it comes in a row
--       3, 4 the version of the defaults, and the defaults as ";type=stop caps" for each type
--       5…   the start of a day, then for it and each next day: "day nexts", its end
-- Reply lines: the time as "seconds microseconds"; a verdict letter per run (Counted,
--       Allowed only, Rejected, Duplicate, Missing record); each record as it was before
--       these runs. Only the time, if that lies outside the days given.
--
-- Invariant: n passes room only for a run that may pass any limit. Nothing is
-- written until every run is decided, and a record that is missing or from another
-- generation decides nothing.

local REQUEST_ID_MS = 10000

local time = redis.call('TIME')
local now, today, ends = tonumber(time[1]), nil, nil
local reply = { time[1] .. ' ' .. time[2] }
for i = 6, #ARGV, 2 do
  if tonumber(ARGV[i - 1]) <= now and now < tonumber(ARGV[i + 1]) then
    today, ends = ARGV[i], ARGV[i + 1]
  end
end
if not today then return reply[1] end

local gen, rules = generation(), ARGV[3]

-- Brings a record up to today and to the caller's defaults.
local function refresh(value)
  local r = decode(value)
  if not r or r.generation ~= gen then return nil end
  -- The live day runs to its end, also when the zone changes.
  if now >= tonumber(r.ends) then
    advance(r, ends, match(today, '(%S+) (%S+)'))
  end
  if tonumber(rules) > tonumber(r.rules) then
    r.rules = rules
    if r.inherits ~= '-' then
      local stop, caps = match(ARGV[4], ';' .. r.inherits .. '=(%a) ([^;]+)')
      r.stop, r.caps = stop or 'h', caps or string.gsub(r.caps, '%d+', '-')
    end
  end
  return encode(r)
end

local held = redis.call('MGET', unpack(KEYS))
local last = tonumber(ARGV[1]) + 1
local stamp = gen .. ' ' .. ends .. ' ' .. rules .. ' '
local current = '^' .. stamp .. '(%d+)() (%S+)'
local n, room, tail, stamps, changed = {}, {}, {}, {}, {}
local tonumber, byte, sub = tonumber, string.byte, string.sub

for k = 2, last do
  local value = held[k] or ''
  local count, at, most = match(value, current)
  if not count then
    value = refresh(value) or ''
    stamps[k], count, at, most = match(value, '^(%S+ %S+ %S+ )(%d+)() (%S+)')
    changed[k] = count and value ~= held[k]
  end
  if count then
    n[k], room[k], tail[k] = tonumber(count), tonumber(most), at
  end
  reply[k + 1] = value
end

local runs, verdicts, granted = ARGV[2], {}, {}
local request = last
for i = 1, #runs / 9 do
  local k1, k2, c1, c2, c3, counts, passes, has_id, times = byte(runs, i * 9 - 8, i * 9)
  local k, cost = k1 * 256 + k2, c1 * 65536 + c2 * 256 + c3
  local verdict, fit = 'C', times
  request = request + has_id
  if not n[k] then
    verdict = 'M'
  elseif has_id == 1 and (held[request] or granted[KEYS[request]]) then
    verdict = 'D'
  elseif passes == 0 and room[k] and n[k] + cost > room[k] then
    verdict = 'R'
  elseif counts == 0 then
    verdict = 'A'
  else
    if passes == 0 and room[k] and n[k] + cost * times > room[k] then fit = math.floor((room[k] - n[k]) / cost) end
    n[k], changed[k] = n[k] + cost * fit, true
    if has_id == 1 then granted[KEYS[request]] = true end
  end
  verdicts[i] = times == 1 and verdict or string.rep(verdict, fit) .. string.rep('R', times - fit)
end
reply[2] = concat(verdicts)

local writes, dirty, d = {}, {}, 0
for k = 2, last do
  if changed[k] then
    d = d + 1
    dirty[d], writes[2 * d - 1] = KEYS[k], KEYS[k]
    writes[2 * d] = format('%s%d', stamps[k] or stamp, n[k]) .. sub(reply[k + 1], tail[k])
  end
end
if d > 0 then
  -- The dirty set goes first: if the script stops between the two, nothing was counted.
  redis.call('SADD', KEYS[1], unpack(dirty))
  redis.call('MSET', unpack(writes))
  for key in pairs(granted) do redis.call('SET', key, '1', 'PX', REQUEST_ID_MS) end
end
return concat(reply, '\n')
