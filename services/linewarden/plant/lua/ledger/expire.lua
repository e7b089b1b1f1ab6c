#!lua flags=allow-oom
-- Drops up to `limit` indexed verdicts that are too old or too many. Returns how many.
local since, keep, limit = now_ms() - ARGV[1], tonumber(ARGV[2]), ARGV[3]
local indexed = id_of(redis.call('HGET', 'ledger', 'indexed'))
local surplus, dropped, last_of_line = redis.call('XLEN', 'ledger:verdicts') - keep, 0, {}
for _, entry in ipairs(redis.call('XRANGE', 'ledger:verdicts', '-', indexed, 'COUNT', limit)) do
  local _, _, _, line, _, part, _, attempt, _, time = unpack(entry[2])
  if dropped >= surplus and tonumber(time) >= since then
    break
  end
  redis.call('HDEL', 'ledger:part:' .. part, attempt)
  dropped, last_of_line[line], last_of_line[''] = dropped + 1, entry[1]:sub(3), entry[1]:sub(3)
end
for line, position in pairs(last_of_line) do
  local stream = line == '' and 'ledger:verdicts' or 'ledger:line:' .. line
  redis.call('XTRIM', stream, 'MINID', id_of(position + 1))
  redis.call('HSET', 'ledger:expired', line, position)
end
return dropped
