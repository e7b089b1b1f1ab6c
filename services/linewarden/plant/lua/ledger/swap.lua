#!lua flags=allow-oom
-- Replaces the state of the plant's recipes, unless it has changed since it was read.
if (redis.call('GET', 'recipes') or '') ~= ARGV[1] then
  return 0
end
redis.call('SET', 'recipes', ARGV[2])
return 1
