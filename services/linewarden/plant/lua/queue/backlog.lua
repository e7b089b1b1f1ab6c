#!lua flags=no-writes
-- How many entries of a stage nobody has taken, the thousandths of its time that the most
-- overdue has spent waiting, and the milliseconds that the oldest has.
local group, streams = ARGV[1], {}
if group == 'preprocess' then
  for index, line in ipairs(redis.call('SMEMBERS', 'lines')) do
    streams[index] = 'views:' .. line
  end
elseif redis.call('EXISTS', 'examined') == 1 then
  streams[1] = 'examined'
end

local waiting, overdue, age = 0, 0, 0
for _, stream in ipairs(streams) do
  local taken = redis.call('XPENDING', stream, group)[1]
  local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', taken + 1)[taken + 1]
  if oldest then
    local fields = {}
    for index = 1, #oldest[2], 2 do
      fields[oldest[2][index]] = oldest[2][index + 1]
    end
    local allowed_ms = fields.allowed_ms or fields['until'] - fields.start
    waiting = waiting + redis.call('XLEN', stream) - taken
    local waited = now - oldest[1]:match('%d+')
    overdue, age = math.max(overdue, 1000 * waited / math.max(1, allowed_ms)), math.max(age, waited)
  end
end
return {waiting, math.floor(overdue), age}
