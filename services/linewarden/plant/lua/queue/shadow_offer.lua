#!lua flags=allow-oom
-- Counts a part for its candidate and, if there is room, takes its frames over from its sending,
-- which is about to end. They are renamed, not copied. Their keys follow the other arguments.
--
--   shadow:seen     hash    parts since a lane last asked, by their sort
--   shadow:parts    list    "BYTES CANDIDATE FRAME_KEY...", a newline and the verdict
--   shadow:bytes    string  the sum of those BYTES
--   shadow:frame:*  string  their frames
--
-- All of it expires, so a lane that dies leaves nothing.
local key, id, sort, candidate, verdict, bytes, most_parts, most_bytes, life_ms = unpack(ARGV, 1, 9)
if redis.call('HGET', key, 'id') ~= id then
  return
end
redis.call('HINCRBY', 'shadow:seen', sort, 1)
redis.call('PEXPIRE', 'shadow:seen', life_ms)

local waiting = redis.call('LLEN', 'shadow:parts')
local held = bytes + (waiting > 0 and redis.call('GET', 'shadow:bytes') or 0)
if waiting >= tonumber(most_parts) or held > tonumber(most_bytes)
  or redis.call('EXISTS', unpack(ARGV, 10)) < #ARGV - 9 then
  return
end
-- Nor more than a sixteenth of a small server.
local max_memory = tonumber(redis.call('INFO', 'memory'):match('\nmaxmemory:(%d+)'))
if max_memory > 0 and held > max_memory / 16 then
  return
end

local words = {bytes, candidate}
for index = 10, #ARGV do
  local frame = string.format('shadow:frame:%s:%d', id, index)
  redis.call('RENAME', ARGV[index], frame)
  redis.call('PEXPIRE', frame, life_ms)
  words[#words + 1] = frame
end
redis.call('RPUSH', 'shadow:parts', table.concat(words, ' ') .. '\n' .. verdict)
redis.call('PEXPIRE', 'shadow:parts', life_ms)
redis.call('SET', 'shadow:bytes', string.format('%d', held), 'PX', life_ms)
