#!lua flags=allow-oom
-- Begins a ledger if there is none. Returns its format and id.
if redis.call('EXISTS', 'ledger') == 0 then
  redis.call('HSET', 'ledger', 'format', ARGV[1],
    'position', 0, 'indexed', 0, 'verdict_bytes', 0, 'outbox_bytes', 0)
  redis.call('XGROUP', 'CREATE', 'ledger:outbox', 'archivers', 0, 'MKSTREAM')
end
redis.call('HSETNX', 'ledger', 'id', ARGV[2])  -- restoring a backup removes it
return redis.call('HMGET', 'ledger', 'format', 'id')
