#!lua flags=allow-oom
local key, holder, ms = 'lease:' .. ARGV[1], ARGV[2], ARGV[3]
if (redis.call('GET', key) or holder) ~= holder then
  return 0
end
redis.call('SET', key, holder, 'PX', ms)
return 1
