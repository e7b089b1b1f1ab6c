#!lua flags=allow-oom
-- Ends a sending, and tells each gateway that waits on it the verdict of its name, if there is one.
-- The names and digests of the views that the verdict is about follow in turn.
--
-- A gateway may hold only some of the views. So an answer, "NUMBER VOUCHED VERDICT", vouches that
-- the others came too, and are the very ones that the verdict is about.
local key, flight, attempt, line, id, verdict = unpack(ARGV, 1, 6)
if redis.call('HGET', key, 'id') ~= id then
  return
end
local same = redis.call('HEXISTS', key, 'conflicted') == 0
for index = 7, #ARGV, 2 do
  same = same and redis.call('HGET', key, 'digest:' .. ARGV[index]) == ARGV[index + 1]
end

local fields = redis.call('HGETALL', key)
for index = 1, #fields, 2 do
  local kind, name = fields[index]:match('^(%a+):?(.*)$')
  local value = fields[index + 1]
  if kind == 'listener' and verdict ~= '' then
    local gateway, number = name:match('^(.*)-(%d+)$')
    local vouched = same and value or '0'
    redis.call('RPUSH', 'answers:' .. gateway, number .. ' ' .. vouched .. ' ' .. verdict)
    redis.call('EXPIRE', 'answers:' .. gateway, 10)
  elseif kind == 'frame' then
    redis.call('UNLINK', value)
  elseif kind == 'entry' then
    drop_view(line, value)
  elseif kind == 'passed' then
    redis.call('XACK', 'examined', 'aggregator', value)
    redis.call('XDEL', 'examined', value)
  end
end
redis.call('DEL', key)
redis.call('SREM', flight, attempt)
