#!lua flags=allow-oom
-- The oldest part that waits for a candidate, unless a real view waits for a worker.
local entry = redis.call('EXISTS', 'bell') == 0 and redis.call('LPOP', 'shadow:parts')
if entry and redis.call('EXISTS', 'shadow:bytes') == 1 then
  redis.call('DECRBY', 'shadow:bytes', entry:match('^%d+'))
end
return entry
