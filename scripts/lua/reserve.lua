-- Starts the load of records, by leaving a ticket in each that needs one.
--
-- KEYS  the dirty set (unused); the records
-- ARGV  a random word; "1" to load sound records too
-- Reply lines: the time as "seconds microseconds"; then per record, nothing if it
--       needs no load, else its value, whose first field is the ticket
--
-- Invariant: nothing is counted on a record while it holds a ticket, and a ticket
-- lasts only until the project is next flushed or pushed. Loads that overlap share one.

local TICKET_MS = 30000

local time, gen = redis.call('TIME'), generation()
local reply = { time[1] .. ' ' .. time[2] }
local ticket = gen .. '?' .. ARGV[1]
local held = redis.call('MGET', unpack(KEYS))

for k = 2, #KEYS do
  local value = held[k]
  local r = decode(value)
  if r and r.generation == gen and ARGV[2] ~= '1' then
    value = ''
  elseif not ticket_of(value, gen) then
    if r then
      r.generation = ticket
      value = encode(r)
      redis.call('SET', KEYS[k], value)
    else
      value = ticket
      redis.call('SET', KEYS[k], value, 'PX', TICKET_MS)
    end
  end
  reply[k] = value
end
return concat(reply, '\n')
