#!lua flags=allow-oom
-- Drops up to `limit` indexed verdicts that are too old, or beyond `retained` bytes.
-- Returns how many.
local since, retained, limit = now_ms() - ARGV[1], tonumber(ARGV[2]), ARGV[3]
local indexed, held = unpack(redis.call('HMGET', 'ledger', 'indexed', 'verdict_bytes'))
local dropped, last_of_line = 0, {}

-- One at a time, since mostly the first is not yet due.
local function oldest()
  local from = id_of((last_of_line[''] or 0) + 1)
  return redis.call('XRANGE', 'ledger:verdicts', from, id_of(indexed), 'COUNT', 1)[1]
end

for entry in oldest do
  local _, verdict, _, line, _, part, _, attempt, _, time = unpack(entry[2])
  if dropped == tonumber(limit) or tonumber(held) <= retained and tonumber(time) >= since then
    break
  end
  redis.call('HDEL', 'ledger:part:' .. part, attempt)
  held = redis.call('HINCRBY', 'ledger', 'verdict_bytes', -size_of(verdict))
  dropped, last_of_line[line], last_of_line[''] = dropped + 1, entry[1]:sub(3), entry[1]:sub(3)
end
for line, position in pairs(last_of_line) do
  local stream = line == '' and 'ledger:verdicts' or 'ledger:line:' .. line
  redis.call('XTRIM', stream, 'MINID', id_of(position + 1))
  redis.call('HSET', 'ledger:expired', line, position)
  if redis.call('XLEN', stream) == 0 then
    redis.call('DEL', stream)
  end
end
return dropped
