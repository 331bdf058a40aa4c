-- Takes in what a provider answered one tenant.
--
-- KEYS  the provider's hash
-- ARGV  1    the tenant, or '' for none
--       2    what the answer shows of the provider: "up", "down" or "-"
--       3    how long to hold the tenant, or -1 to forget all that the provider has said to it
--       4, 5 how much the tenant has left, and for how long that is so; 0 if the provider did not say
-- Reply the breaker, "open" or "closed", and how long the tenant is still held.
--
-- Invariant: only "up" and "down" touch what tenants share. A hold is never shortened by a later answer.

local fields = redis.call('HMGET', KEYS[1], '', ARGV[1])
local p = decode_provider(fields[1])
if ARGV[2] == 'up' then
  p.failures = 0
elseif ARGV[2] == 'down' then
  p.failures, p.failed = p.failures + 1, now
  if p.failures == TRIP_AFTER then
    p.probes = 0
    delay_probe(p)
  end
end

local writes, held = { '', encode_provider(p) }, 0
if ARGV[1] ~= '' then
  local a, hold, left, lasts = decode_account(fields[2]), tonumber(ARGV[3]), tonumber(ARGV[4]), tonumber(ARGV[5])
  if hold < 0 then a.held, a.lapses = 0, 0 end
  if hold > 0 then a.held = max(a.held, now + hold) end
  if lasts > 0 then a.ceiling, a.lapses = a.n + left, now + lasts end
  if hold ~= 0 or lasts > 0 then writes[3], writes[4] = ARGV[1], encode_account(a) end
  held = max(a.held - now, 0)
end
redis.call('HSET', KEYS[1], unpack(writes))
return format('%s %d', p.failures >= TRIP_AFTER and 'open' or 'closed', held)
