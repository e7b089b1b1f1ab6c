#!lua flags=no-writes
-- How many entries the outbox has, and for how many milliseconds the oldest has waited.
local oldest = redis.call('XRANGE', 'ledger:outbox', '-', '+', 'COUNT', 1)[1]
return {redis.call('XLEN', 'ledger:outbox'), oldest and now_ms() - oldest[2][8] or 0}
