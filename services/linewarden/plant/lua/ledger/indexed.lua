#!lua flags=allow-oom
if tonumber(ARGV[1]) > tonumber(redis.call('HGET', 'ledger', 'indexed')) then
  redis.call('HSET', 'ledger', 'indexed', ARGV[1])
end
