#!lua
-- Returns 1 if this verdict now stands, the one that does otherwise, or 0 if there is no room.
-- The backlog is the outbox, and the verdicts beyond `retained` bytes, which wait to be indexed.
-- `room` is the backlog at which this one is refused, or -1. Views and frames follow in turn.
local line, part, attempt, verdict, mark, location, to_archive = unpack(ARGV, 1, 7)
local room, retained, most_surplus = tonumber(ARGV[8]), tonumber(ARGV[9]), tonumber(ARGV[10])
local part_key, line_key = 'ledger:part:' .. part, 'ledger:line:' .. line

local held, outbox = unpack(redis.call('HMGET', 'ledger', 'verdict_bytes', 'outbox_bytes'))
if not held then
  return redis.error_reply('ERR its data has gone: restore it, or restart the plant')
end
local earlier, earlier_mark = (redis.call('HGET', part_key, attempt) or ''):match('(%d+)(p?)')
if earlier and (earlier_mark == 'p' or mark ~= 'p') then
  return fields_at('ledger:verdicts', earlier)[2]
end
local surplus = math.max(0, held - retained)
if room >= 0 and outbox + surplus >= room then
  return 0
elseif surplus >= most_surplus then
  return redis.error_reply('ERR it is full of verdicts that the archive has not indexed')
end

if earlier then
  local overruled = fields_at('ledger:verdicts', earlier)[2]
  redis.call('HINCRBY', 'ledger', 'verdict_bytes', -size_of(overruled))
  redis.call('XDEL', 'ledger:verdicts', id_of(earlier))
  redis.call('XDEL', line_key, id_of(earlier))
  local waiting = fields_at('ledger:outbox', earlier)
  if waiting and waiting[4] == location then
    leave_outbox(earlier)
  end
end

local position, time = string.format('%d', redis.call('HINCRBY', 'ledger', 'position', 1)), now_ms()
local id = id_of(position)
redis.call('XADD', 'ledger:verdicts', id,
  'verdict', verdict, 'line', line, 'part', part, 'attempt', attempt, 'time', time)
redis.call('XADD', line_key, id, '', '')
redis.call('HSET', part_key, attempt, position .. mark)
redis.call('HINCRBY', 'ledger', 'verdict_bytes', size_of(verdict))
if to_archive == '1' then
  local bytes = #verdict
  for index = 11, #ARGV, 2 do
    redis.call('HSET', 'ledger:frames:' .. position, ARGV[index], ARGV[index + 1])
    bytes = bytes + #ARGV[index + 1]
  end
  redis.call('XADD', 'ledger:outbox', id,
    'verdict', verdict, 'location', location, 'bytes', bytes, 'time', time)
  redis.call('HINCRBY', 'ledger', 'outbox_bytes', bytes)
end
return 1
