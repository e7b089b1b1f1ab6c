#!lua flags=allow-oom
-- Forgets the replicas that have gone silent. Then it notes a replica's heartbeat, or drops it if
-- that is empty. With no replica named, it returns the heartbeats of all.
local silent_ms, replica, heartbeat = unpack(ARGV)
local living, stamped = {}, redis.call('HGETALL', 'heartbeats')
for index = 1, #stamped, 2 do
  local seen, json = stamped[index + 1]:match('^(%d+) (.*)$')
  if now - seen > tonumber(silent_ms) then
    redis.call('HDEL', 'heartbeats', stamped[index])
  else
    living[#living + 1] = json
  end
end

if not replica then
  return living
elseif heartbeat == '' then
  redis.call('HDEL', 'heartbeats', replica)
else
  redis.call('HSET', 'heartbeats', replica, string.format('%d ', now) .. heartbeat)
end
