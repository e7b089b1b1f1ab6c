#!lua
-- Views of a part open its sending, or join the one that is open. ARGV is the part as JSON, and
-- then a name, a digest and a frame's key for each view.
--
-- Returns a refusal, or the sending's id, its version, and its age if these views are part of it.
-- They are not if all its views had come: then they are a retry's, which only awaits the verdict.
local part = cjson.decode(ARGV[1])
local key, stream = part.key, 'views:' .. part.line

local function refusal()
  local hands, rate = unpack(redis.call('HMGET', 'capacity', 'hands', 'rate'))
  if not hands or hands == '0' then
    return 'no worker'
  end
  -- Lines take turns, so a view waits for no more of another line's views than of its own.
  local own, ahead = redis.call('XLEN', stream), 0
  for _, line in ipairs(own > 0 and redis.call('SMEMBERS', 'lines') or {}) do
    ahead = ahead + math.min(own, redis.call('XLEN', 'views:' .. line))
  end
  return ahead >= math.max(2 * hands, rate * part.may_wait_s) and 'overloaded'
end

local function open()
  local start = now - part.spent_ms
  redis.call('DEL', key)
  redis.call('HSET', key, 'id', part.listener, 'name', part.name, 'recipe', part.recipe,
    'version', part.version, 'start', start, 'until', start + part.checks_ms,
    'awaited', #part.views, 'running', 0, 'trace', part.trace)
  for _, view in ipairs(part.views) do
    redis.call('HSET', key, 'digest:' .. view, '')
  end
  redis.call('PEXPIRE', key, part.life_ms)
  redis.call('SADD', part.flight, part.attempt)
  redis.call('PEXPIRE', part.flight, part.life_ms)
end

-- Whether these views cannot be of the part that the sending began with.
local function conflicts()
  if part.names_recipe and redis.call('HGET', key, 'recipe') ~= part.recipe then
    return true
  end
  local new = 0
  for index = 2, #ARGV, 3 do
    local known = redis.call('HGET', key, 'digest:' .. ARGV[index])
    if known ~= '' and known ~= ARGV[index + 1] then
      return true
    end
    new = new + (known == '' and 1 or 0)
  end
  local came = tonumber(redis.call('HGET', key, 'came') or 0)
  return part.whole and came + new > part.views_held
end

local function enqueue(id, view, digest, frame)
  if redis.call('SADD', 'lines', part.line) == 1 then
    redis.call('XGROUP', 'CREATE', stream, 'preprocess', 0, 'MKSTREAM')
  end
  local entry = redis.call('XADD', stream, '*',
    'key', key, 'id', id, 'view', view, 'time', now, 'allowed_ms', part.checks_ms)
  redis.call('ZADD', 'turns', 'NX', redis.call('INCR', 'turn'), part.line)
  ring()
  redis.call('HSET', key, 'digest:' .. view, digest, 'frame:' .. view, frame,
    'entry:' .. view, entry, 'tags:' .. redis.call('HINCRBY', key, 'came', 1), part.tags)
  redis.call('HINCRBY', key, 'awaited', -1)
  redis.call('HINCRBY', key, 'running', 1)
end

local refused
if now >= tonumber(redis.call('HGET', key, 'until') or 0) then
  refused = refusal()
  if not refused then
    open()
  end
end
local id, version, start, awaited, conflicted = unpack(
  redis.call('HMGET', key, 'id', 'version', 'start', 'awaited', 'conflicted'))
local gathering = not refused and awaited ~= '0' and not conflicted
if gathering and conflicts() then
  redis.call('HSET', key, 'conflicted', 1)
  gathering = false
end
for index = 2, #ARGV, 3 do
  if gathering and redis.call('HGET', key, 'digest:' .. ARGV[index]) == '' then
    enqueue(id, unpack(ARGV, index, index + 2))
  else
    redis.call('UNLINK', ARGV[index + 2])
  end
end
if refused then
  return refused
end
if gathering and part.whole then
  redis.call('HSET', key, 'awaited', 0)
end
redis.call('HSETNX', key, 'listener:' .. part.listener, gathering and 1 or 0)
pass_on_if_done(key)
return {id, version, gathering and now - start}
