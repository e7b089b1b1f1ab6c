-- The queue's keys. Nothing here is on disk, and a part that loses it is NOT_DECIDABLE.
-- Times are milliseconds on this server's clock, the only one that all replicas share.
--
--   sending:PART:ATTEMPT  hash    one sending of a part: see submit.lua
--   flight:PART           set     the attempts that have a sending
--   frame:...             string  a frame, until its part has a verdict
--   hand:...              string  a copy of one, for the worker's next command: see take.lua
--   views:LINE            stream  views to examine, for the group "preprocess"; gone when empty
--   lines                 set     the lines that have such a stream
--   turns                 zset    the lines that may have views untaken, next first
--   orphans               list    "ENTRY LINE" for views that a silent worker had taken
--   bell                  list    an item for each untaken view, to wake one worker
--   examined              stream  whole sendings with their results, for the group "aggregator"
--   answers:GATEWAY       list    verdicts for the parts that a gateway waits on
--   seen                  zset    when each worker last spoke
--   replicas              hash    each replica's last report
--   heartbeats            hash    how each stage's replica is: see heartbeats.lua
--   shadow:...                    parts for a candidate: see plant/shadow.py
--   capacity              hash    the hands and views a second of all workers together

local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)

local function ring()
  redis.call('RPUSH', 'bell', '')
end

local function drop_view(line, entry)
  local stream = 'views:' .. line
  if redis.call('XDEL', stream, entry) == 1 then
    redis.call('XACK', stream, 'preprocess', entry)
    if redis.call('XLEN', stream) == 0 then
      redis.call('DEL', stream)
      redis.call('SREM', 'lines', line)
    end
  end
end

local function open_examined()
  if redis.call('EXISTS', 'examined') == 0 then
    redis.call('XGROUP', 'CREATE', 'examined', 'aggregator', 0, 'MKSTREAM')
  end
end

-- Passes a sending on to the aggregators, once, if it waits for nothing more.
local function pass_on_if_done(key)
  local awaited, running, conflicted, passed = unpack(
    redis.call('HMGET', key, 'awaited', 'running', 'conflicted', 'passed'))
  if not passed and (conflicted or awaited == '0' and running == '0') then
    open_examined()
    local fields = redis.call('HGETALL', key)
    local entry = redis.call('XADD', 'examined', 'MAXLEN', '~', 10000, '*', unpack(fields))
    redis.call('HSET', key, 'passed', entry)
  end
end
