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
  local read = redis.call('XREADGROUP', 'GROUP', group, archiver, 'COUNT', free_hands(),
    'STREAMS', outbox, '>')
  for _, entry in ipairs(read and read[1][2] or {}) do
    -- What overrules an entry goes to whoever may still be writing that one, so it comes second.
    local follows = entry[2][10]
    if follows ~= '' then
      redis.call('XCLAIM', outbox, group, follows, 0, entry[1], 'JUSTID')
    end
  end
end
local held = redis.call('XREADGROUP', 'GROUP', group, archiver, 'COUNT', limit, 'STREAMS', outbox, 0)
local batch = {}
for index, entry in ipairs(held[1][2]) do
  batch[index] = {entry[1], entry[2][2]}
end
return batch
