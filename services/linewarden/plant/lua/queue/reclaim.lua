#!lua flags=allow-oom
-- Gives an aggregator the sendings that any has held for too long.
local aggregator, patience_ms, limit = unpack(ARGV)
open_examined()
return redis.call('XAUTOCLAIM', 'examined', 'aggregator', aggregator, patience_ms, 0, 'COUNT', limit)[2]
