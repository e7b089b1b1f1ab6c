#!lua flags=allow-oom
-- The next view for a worker: an orphan, or else one of the line whose turn it is.
-- Views that nobody waits for any more are dropped on the way.
-- The frame is left under the key `hand`, since a script would copy and hash it on its way out.
local worker, hand = unpack(ARGV)
redis.call('ZADD', 'seen', now, worker)

local function is_line(line)
  return redis.call('SISMEMBER', 'lines', line) == 1
end

local function next_entry()
  while redis.call('LLEN', 'orphans') > 0 do
    local id, line = redis.call('LPOP', 'orphans'):match('^(%S+) (.*)$')
    local entry = is_line(line) and redis.call('XCLAIM', 'views:' .. line, 'preprocess', worker, 0, id)[1]
    if entry then
      return line, entry
    end
  end
  while redis.call('ZCARD', 'turns') > 0 do
    local line = redis.call('ZPOPMIN', 'turns')[1]
    local read = is_line(line) and redis.call('XREADGROUP', 'GROUP', 'preprocess', worker,
      'COUNT', 1, 'STREAMS', 'views:' .. line, '>')
    if read then
      redis.call('ZADD', 'turns', redis.call('INCR', 'turn'), line)
      return line, read[1][2][1]
    end
  end
end

for line, entry in next_entry do
  local _, key, _, id, _, view, _, queued = unpack(entry[2])
  local current, ends, version, frame, passed, name, trace = unpack(
    redis.call('HMGET', key, 'id', 'until', 'version', 'frame:' .. view, 'passed', 'name', 'trace'))
  if current == id and now < tonumber(ends) and not passed then
    local takes = redis.call('HINCRBY', key, 'takes:' .. view, 1)
    redis.call('COPY', frame, hand, 'REPLACE')
    return {line, entry[1], key, id, view, version, takes, now - queued, ends - now, name, trace or ''}
  end
  drop_view(line, entry[1])
end
redis.call('DEL', 'bell')
return false
