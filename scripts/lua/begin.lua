-- Starts a new provider with every budget full.
--
-- KEYS  the provider's hash
-- Reply "OK"

local p = decode_provider(nil)
p.lost = 0
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], '', encode_provider(p))
return 'OK'
