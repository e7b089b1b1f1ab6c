#!lua flags=allow-oom
-- Sorts and their counts in turn. Each part is told to one lane only.
local seen = redis.call('HGETALL', 'shadow:seen')
redis.call('DEL', 'shadow:seen')
return seen
