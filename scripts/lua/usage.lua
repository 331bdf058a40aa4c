-- Reads how a provider, and one tenant's budget there, stand. It writes nothing.
--
-- KEYS  the provider's hash
-- ARGV  the tenant, or '' for none; the plan
-- Reply the breaker, "open" or "closed"; how long grants are still paced; how long the
--       tenant is still held; and for each limit, what counts against it.

local fields = redis.call('HMGET', KEYS[1], '', ARGV[1])
local p = decode_provider(fields[1])
local plan, a = decode_plan(ARGV[2], p), decode_account(ARGV[1] ~= '' and fields[2])
advance(a, plan, 0)
local held = max(a.held, a.n >= a.ceiling and a.lapses or 0)
local reply = { format('%s %d %d', p.failures >= TRIP_AFTER and 'open' or 'closed', max(plan.paced - now, 0), max(held - now, 0)) }
for i, log in ipairs(a) do reply[i + 1] = format('%d', a.n - log.base) end
return concat(reply, ' ')
