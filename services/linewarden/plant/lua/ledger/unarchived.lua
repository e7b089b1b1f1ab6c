#!lua flags=allow-oom
-- {id, verdict} for the oldest entries that this archiver holds, once it has filled its hands:
-- first from archivers that have held theirs too long, and then from what nobody has taken.
local archiver, limit, patience_ms = ARGV[1], tonumber(ARGV[2]), ARGV[3]
local outbox, group = 'ledger:outbox', 'archivers'

local function free_hands()
  return limit - #redis.call('XPENDING', outbox, group, '-', '+', limit, archiver)
end

if redis.call('XLEN', outbox) == 0 then
  return {}
end
if free_hands() > 0 then
  redis.call('XAUTOCLAIM', outbox, group, archiver, patience_ms, 0, 'COUNT', free_hands(), 'JUSTID')
end
if free_hands() > 0 then
  redis.call('XREADGROUP', 'GROUP', group, archiver, 'COUNT', free_hands(), 'STREAMS', outbox, '>')
end
local held = redis.call('XREADGROUP', 'GROUP', group, archiver, 'COUNT', limit, 'STREAMS', outbox, 0)
local batch = {}
for index, entry in ipairs(held[1][2]) do
  batch[index] = {entry[1], entry[2][2]}
end
return batch
