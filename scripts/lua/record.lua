-- Shared by the quota scripts, and put in front of each: the record of one project.
--
-- A record is one string, so that a whole batch is read by one MGET and written
-- by one MSET. Its fields are separated by spaces:
--
--   generation  the server generation that it was loaded in, a ticket, or "-"
--   ends        when the live day ends, in Unix seconds
--   rules       the version of the defaults that it has seen
--   n           runs counted by the live segment
--   room        the most that n may reach, or "-" for no bound
--   epoch, day  name the live segment; days count from 1970-01-01
--   stop        "h" for a hard stop, "s" for a soft one
--   bases       per period: usage apart from n
--   limits      per period: today's limit with its top-ups, or "-"
--   nexts       per period: the first day after it
--   version     of the policy
--   inherits    the project type whose default applies, or "-"
--   caps        per period: the policy's limit, or "-"
--   topups      period:from:until:runs, … (from is a day, until the day after the last)
--   finished    day:epoch:n, … for ended segments that may not be flushed yet
--
-- room and limits follow from the rest; encode works them out.
-- While a missing record is being loaded, its key holds only the ticket.

local match, format, concat = string.match, string.format, table.concat

local function numbers(text)
  local list = {}
  for field in string.gmatch(text, '[^,]+') do
    list[#list + 1] = tonumber(field) or false
  end
  return list
end

local function text(number)
  return number and format('%d', number) or '-'
end

local function decode(value)
  if not value then return nil end
  local gen, ends, rules, n, epoch, day, stop, bases, nexts, version, inherits, caps, topups, finished =
    match(value, '^(%S+) (%d+) (%d+) (%d+) %S+ (%d+) (%d+) (%a) (%S+) %S+ (%S+) (%d+) (%S+) (%S+) (%S*) (%S*)$')
  return gen and {
    generation = gen, ends = ends, rules = rules, n = tonumber(n), epoch = epoch, day = day, stop = stop,
    bases = numbers(bases), nexts = nexts, version = version, inherits = inherits, caps = caps,
    topups = topups, finished = finished,
  }
end

local function encode(r)
  local limits, bases, room = numbers(r.caps), {}, false
  if r.topups ~= '' then
    local today = tonumber(r.day)
    for period, from, to, runs in string.gmatch(r.topups, '(%d+):(%d+):(%d+):(%d+)') do
      local p = tonumber(period) + 1
      if limits[p] and tonumber(from) <= today and today < tonumber(to) then
        limits[p] = limits[p] + tonumber(runs)
      end
    end
  end
  for p, base in ipairs(r.bases) do
    if limits[p] and r.stop == 'h' and (not room or limits[p] - base < room) then
      room = limits[p] - base
    end
    bases[p], limits[p] = text(base), text(limits[p])
  end
  return concat({
    r.generation, r.ends, r.rules, text(r.n), text(room), r.epoch, r.day, r.stop, concat(bases, ','),
    concat(limits, ','), r.nexts, r.version, r.inherits, r.caps, r.topups, r.finished,
  }, ' ')
end

-- policy is "rules version stop inherits caps topups".
local function set_policy(r, policy)
  r.rules, r.version, r.stop, r.inherits, r.caps, r.topups = match(policy, '^(%S+) (%S+) (%S+) (%S+) (%S+) (%S*)$')
end

-- Ends the live segment. Usage stays the same.
local function finish(r)
  if r.n == 0 then return end
  r.finished = r.finished .. r.day .. ':' .. r.epoch .. ':' .. text(r.n) .. ','
  for p, base in ipairs(r.bases) do r.bases[p] = base + r.n end
  r.n = 0
end

-- Moves a record on to a day. Days never go back.
local function advance(r, ends, day, nexts)
  if tonumber(day) > tonumber(r.day) then
    finish(r)
    for p, next_day in ipairs(numbers(r.nexts)) do
      if tonumber(day) >= next_day then r.bases[p] = 0 end
    end
    r.day, r.nexts = day, nexts
  end
  r.ends = ends
end

-- A record's ticket, if it holds one that this generation issued.
local function ticket_of(value, gen)
  return value and match(value, '^' .. gen .. '%?%w+')
end
