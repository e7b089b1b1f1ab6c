#!lua flags=no-writes
-- The verdict that stands for a part's attempt or, if that is empty, for its highest.
local part_key, attempt = 'ledger:part:' .. ARGV[1], ARGV[2]
if attempt == '' then
  for _, other in ipairs(redis.call('HKEYS', part_key)) do
    if attempt == '' or tonumber(other) > tonumber(attempt) then
      attempt = other
    end
  end
end
local position = redis.call('HGET', part_key, attempt)
return position and fields_at('ledger:verdicts', position:match('%d+'))[2]
