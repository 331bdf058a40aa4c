-- Put in front of every script.

-- A restart or a failover may have undone counts, and either changes this value.
local function generation()
  local info = redis.pcall('INFO', 'replication')
  if type(info) ~= 'string' then return 'none' end
  local _, at = string.find(info, 'master_replid:', 1, true)
  return at and string.sub(info, at + 1, at + 8) or 'none'
end

