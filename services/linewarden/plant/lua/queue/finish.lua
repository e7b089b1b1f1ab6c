#!lua flags=allow-oom
-- A view's result, or none if it is empty. The first stands.
local line, entry, key, id, view, result = unpack(ARGV)
drop_view(line, entry)
if result ~= '' and redis.call('HGET', key, 'id') == id
  and redis.call('HSETNX', key, 'result:' .. view, result) == 1 then
  redis.call('HINCRBY', key, 'running', -1)
  pass_on_if_done(key)
end
