-- Records, keys and refusals. The files of this folder are joined into one library of Redis functions.
--
-- Redis does not undo a function that fails half way, so every step refuses before its first write.

local FORMAT = '1'

local reads, writes = {}, {}

-- What one call knows: the time, and the records that it has loaded or changed.
local call

local store = {}

local function key(...)
  return 'reproof:' .. table.concat({ ... }, ':')
end

local function refuse(kind, ...)
  error({ refusal = kind, arguments = { ... } })
end

-- An empty table is packed as a list, so an empty mapping is left out.
local function unless_empty(mapping)
  return next(mapping) and mapping or nil
end

local function tally(counts, name, change)
  counts = counts or {}
  local count = (counts[name] or 0) + change
  counts[name] = count ~= 0 and count or nil
  return unless_empty(counts)
end

function store.begin(id, memory_ms)
  local time = redis.call('TIME')
  local ms = time[1] * 1000 + math.floor(time[2] / 1000)
  call = {
    id = id, memory_ms = memory_ms, us = time[1] * 1e6 + time[2], ms = ms, seconds = ms / 1000,
    loaded = {}, places = {}, changed = {}, shares = {}, channels = {},
  }
end

-- A record is a msgpack map in a field of a hash. This reads a copy that is not to be changed.
function store.peek(hash, field)
  local packed = redis.call('HGET', hash, field)
  return packed and cmsgpack.unpack(packed) or nil
end

local function keep(hash, field, record)
  call.loaded[hash .. ' ' .. field] = record
  call.places[record] = { hash, field }
end

function store.load(hash, field)
  local record = call.loaded[hash .. ' ' .. field]
  if not record then
    record = store.peek(hash, field)
    if record then keep(hash, field, record) end
  end
  return record
end

-- The record is written when the step ends, once, however often it changed.
function store.save(record)
  call.changed[record] = true
  return record
end

function store.create(hash, field, record)
  keep(hash, field, record)
  return store.save(record)
end

function store.flush()
  for record in pairs(call.changed) do
    local place = call.places[record]
    redis.call('HSET', place[1], place[2], cmsgpack.pack(record))
  end
  for channel in pairs(call.channels) do
    -- The step has happened, even if access rules forbid announcing it.
    redis.pcall('PUBLISH', channel, '')
  end
end

-- A client sends a call again, under the same id, when its reply was lost.
function store.recall()
  local packed = redis.call('GET', key('call', call.id))
  if packed then return cmsgpack.unpack(packed) end
end

function store.remember(answer)
  redis.call('SET', key('call', call.id), cmsgpack.pack(answer), 'PX', call.memory_ms)
  return answer
end

-- For a step that would do harm if it ran twice.
local function once(step)
  return function(arguments)
    local earlier = store.recall()
    if earlier ~= nil then return earlier end
    return store.remember(step(arguments))
  end
end

-- Among the writes, since a Redis that is full or read-only is not ready.
function writes.ping()
  return true
end
