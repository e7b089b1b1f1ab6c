#!lua flags=no-writes
-- {id, verdict} for the next verdicts of a line, or of all. Nil if the position is not yet
-- reached, or if `gapless` and retention has taken some that came after it.
local position, line, limit, gapless = tonumber(ARGV[1]), ARGV[2], ARGV[3], ARGV[4] == '1'
if position > tonumber(redis.call('HGET', 'ledger', 'position'))
  or gapless and position < tonumber(redis.call('HGET', 'ledger:expired', line) or 0) then
  return false
end
local stream, page = line == '' and 'ledger:verdicts' or 'ledger:line:' .. line, {}
for index, entry in ipairs(redis.call('XRANGE', stream, id_of(position + 1), '+', 'COUNT', limit)) do
  local fields = line == '' and entry[2] or fields_at('ledger:verdicts', entry[1]:sub(3))
  page[index] = {entry[1], fields[2]}
end
return page
