-- The ledger's keys, format 1. A verdict's position counts from 1, and is "0-POSITION" in streams.
--
--   ledger              hash    format, id, position, indexed, verdict_bytes, outbox_bytes
--   ledger:verdicts     stream  verdict, line, part, attempt, time: every verdict that stands
--   ledger:line:LINE    stream  the positions of one line's verdicts
--   ledger:part:HASH    hash    attempt -> position, with a "p" after it if provisional
--   ledger:expired      hash    line -> the last position that retention took; "" for any line
--   ledger:outbox       stream  verdict, location, bytes, time: for the group "archivers"
--   ledger:frames:POSITION  hash  view -> frame
--   recipes             string  the rollout, as JSON
--   lease:NAME          string  who does a chore

local function now_ms()
  local time = redis.call('TIME')
  return time[1] * 1000 + math.floor(time[2] / 1000)
end

local function id_of(position)
  return string.format('0-%d', position)
end

-- With what its keys and entries take beside it.
local function size_of(verdict)
  return #verdict + 200
end

-- An entry's names and values in turn, or nil.
local function fields_at(stream, position)
  local entry = redis.call('XRANGE', stream, id_of(position), id_of(position))[1]
  return entry and entry[2]
end

local function leave_outbox(position)
  local fields = fields_at('ledger:outbox', position)
  if fields then
    redis.call('XACK', 'ledger:outbox', 'archivers', id_of(position))
    redis.call('XDEL', 'ledger:outbox', id_of(position))
    redis.call('UNLINK', 'ledger:frames:' .. position)
    redis.call('HINCRBY', 'ledger', 'outbox_bytes', 0 - fields[6])
  end
end
