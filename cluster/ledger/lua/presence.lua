-- What each dispatcher last said of itself. It is kept out of the append-only file, and is soon said again.

function writes.report_presence(given)
  redis.set_repl(redis.REPL_NONE)
  for _, packed in ipairs(redis.call('HVALS', key('presence'))) do
    local other = cmsgpack.unpack(packed)
    if other.until_ms <= call.ms then redis.call('HDEL', key('presence'), other.dispatcher) end
  end
  given.presence.until_ms = call.ms + given.ms
  redis.call('HSET', key('presence'), given.presence.dispatcher, cmsgpack.pack(given.presence))
  redis.set_repl(redis.REPL_ALL)
  return true
end

function reads.presences()
  local present = {}
  for _, packed in ipairs(redis.call('HVALS', key('presence'))) do
    local presence = cmsgpack.unpack(packed)
    if presence.until_ms > call.ms then present[#present + 1] = presence end
  end
  return present
end
