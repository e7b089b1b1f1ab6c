#!lua flags=allow-oom
-- Notes a replica's report, forgets replicas that have stopped reporting, sums up the capacity of
-- the rest, and frees the views of workers that have gone silent.
local replica, report, worker, silent_ms, gone_ms = unpack(ARGV)
if report == '' then
  redis.call('HDEL', 'replicas', replica)
else
  redis.call('HSET', 'replicas', replica, string.format('%d ', now) .. report)
end

local hands, rate, reports = 0, 0, redis.call('HGETALL', 'replicas')
for index = 1, #reports, 2 do
  local seen, json = reports[index + 1]:match('^(%d+) (.*)$')
  if now - seen > tonumber(gone_ms) then
    redis.call('HDEL', 'replicas', reports[index])
  else
    local other = cjson.decode(json)
    hands, rate = hands + other.hands, rate + other.rate
  end
end
redis.call('HSET', 'capacity', 'hands', hands, 'rate', rate)

if worker ~= '' then
  redis.call('ZADD', 'seen', now, worker)
  for _, silent in ipairs(redis.call('ZRANGE', 'seen', 0, now - silent_ms, 'BYSCORE')) do
    for _, line in ipairs(redis.call('SMEMBERS', 'lines')) do
      local stream = 'views:' .. line
      for _, held in ipairs(redis.call('XPENDING', stream, 'preprocess', '-', '+', 1000, silent)) do
        redis.call('XCLAIM', stream, 'preprocess', 'nobody', 0, held[1], 'JUSTID')
        redis.call('RPUSH', 'orphans', held[1] .. ' ' .. line)
        ring()
      end
      redis.call('XGROUP', 'DELCONSUMER', stream, 'preprocess', silent)
    end
    redis.call('ZREM', 'seen', silent)
  end
end
