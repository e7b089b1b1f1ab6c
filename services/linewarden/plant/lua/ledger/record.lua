#!lua
-- Returns 1 if this verdict now stands, the one that does otherwise, or 0 if there is no room.
-- `room` is the backlog at which it is refused, or -1. Views and their frames follow in turn.
local line, part, attempt, verdict, mark, location, to_archive, room = unpack(ARGV, 1, 8)
local part_key, line_key = 'ledger:part:' .. part, 'ledger:line:' .. line

local backlog = redis.call('HGET', 'ledger', 'backlog_bytes')
if not backlog then
  return redis.error_reply('ERR its data has gone: restore it, or restart the plant')
end
local earlier, earlier_mark = (redis.call('HGET', part_key, attempt) or ''):match('(%d+)(p?)')
if earlier and (earlier_mark == 'p' or mark ~= 'p') then
  return fields_at('ledger:verdicts', earlier)[2]
end
if tonumber(room) >= 0 and tonumber(backlog) >= tonumber(room) then
  return 0
end

if earlier then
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
if to_archive == '1' then
  local bytes = #verdict
  for index = 9, #ARGV, 2 do
    redis.call('HSET', 'ledger:frames:' .. position, ARGV[index], ARGV[index + 1])
    bytes = bytes + #ARGV[index + 1]
  end
  redis.call('XADD', 'ledger:outbox', id,
    'verdict', verdict, 'location', location, 'bytes', bytes, 'time', time)
  redis.call('HINCRBY', 'ledger', 'backlog_bytes', bytes)
end
return 1
