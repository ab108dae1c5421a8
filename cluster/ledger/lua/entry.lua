-- The two functions that Redis calls. LIBRARY, which the client defines, holds a digest of this code, so that two
-- releases can use one Redis during an upgrade.
--
-- Arguments: the step, the call's id, how long to remember it, the step's arguments as msgpack, and optional bytes.
-- Reply: 'ok', the answer as msgpack and optional bytes; or the name of an error and its arguments as msgpack.

local function run(steps, arguments)
  local format = redis.call('GET', key('format'))
  if format and format ~= FORMAT then
    refuse('Unsuitable', 'this Redis holds a ledger of format ' .. format .. ', and this release of Reproof reads format '
      .. FORMAT .. '; use the release that wrote it, or another Redis or REPROOF_HOME')
  end
  store.begin(arguments[2], arguments[3])
  local answer, data = steps[arguments[1]](cmsgpack.unpack(arguments[4]), arguments[5])
  if not format and next(call.changed) then redis.call('SET', key('format'), FORMAT) end
  queues.flush()
  store.flush()
  return { 'ok', cmsgpack.pack(answer), data }
end

local function serving(steps)
  return function(_, arguments)
    local succeeded, reply = pcall(run, steps, arguments)
    call = nil
    if succeeded then return reply end
    if type(reply) == 'table' and reply.refusal then return { reply.refusal, cmsgpack.pack(reply.arguments) } end
    error(reply, 0)
  end
end

redis.register_function({ function_name = LIBRARY .. '_read', callback = serving(reads), flags = { 'no-writes' } })
redis.register_function({ function_name = LIBRARY .. '_write', callback = serving(writes) })
