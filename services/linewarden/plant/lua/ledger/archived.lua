#!lua flags=allow-oom
for _, position in ipairs(ARGV) do
  leave_outbox(position)
end
