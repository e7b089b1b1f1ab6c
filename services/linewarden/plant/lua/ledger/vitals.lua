#!lua flags=no-writes
-- The bytes of the outbox and of the verdicts, and for how many milliseconds the oldest verdict
-- that is not in the index has waited.
local outbox, verdicts, indexed = unpack(
  redis.call('HMGET', 'ledger', 'outbox_bytes', 'verdict_bytes', 'indexed'))
if not indexed then
  return redis.error_reply('ERR its data has gone: restore it, or restart the plant')
end
local oldest = redis.call('XRANGE', 'ledger:verdicts', id_of(indexed + 1), '+', 'COUNT', 1)[1]
return {tonumber(outbox), tonumber(verdicts), oldest and now_ms() - oldest[2][10] or 0}
