-- Small documents of a project that belong to no campaign, and the turns in which one process at a time tends each.
--
-- A kind's records are a hash, and a sorted set lists them by age. Those that need tending are in `due`, by time.

local records = {}

function records.hash(given)
  return key('project', given.project, 'records', given.kind)
end

function records.address(record)
  return cmsgpack.pack({ record.project, record.kind, record.name })
end

function records.find(given)
  return store.load(records.hash(given), given.name)
    or refuse('NotFound', 'project ' .. given.project .. ' has no ' .. given.kind:match('^[^.]*') .. ' ' .. given.name)
end

function records.create(given)
  projects.find(given.project)
  redis.call('ZADD', records.hash(given) .. ':order', redis.call('INCR', key('records')), given.name)
  return store.create(records.hash(given), given.name, {
    project = given.project, kind = given.kind, name = given.name, value = given.value, fence = 0, reasons = {},
  })
end

reads.record = records.find

writes.put_record = once(function(given)
  local record = store.load(records.hash(given), given.name)
  if record and not given.replace then
    refuse('Conflict', 'project ' .. given.project .. ' has a ' .. given.kind .. ' ' .. given.name .. ' already')
  end
  store.save(given.replace and records.find(given) or records.create(given)).value = given.value
  return true
end)

writes.drop_record = once(function(given)
  redis.call('ZREM', key('due'), records.address(records.find(given)))
  redis.call('ZREM', records.hash(given) .. ':order', given.name)
  redis.call('HDEL', records.hash(given), given.name)
  return true
end)

function reads.records(given)
  local order, items = records.hash(given) .. ':order', {}
  local names = redis.call('ZRANGE', order, given.cursor or '+inf', '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, given.limit + 1)
  local following = names[given.limit + 1]
  for position = 1, math.min(#names, given.limit) do items[position] = store.peek(records.hash(given), names[position]) end
  return { items = items, cursor = following and redis.call('ZSCORE', order, following) }
end

function writes.wake_record(given)
  local record = store.save(store.load(records.hash(given), given.name) or records.create(given))
  record.woken = tally(record.woken, given.reason, 1)
  if (record.held_until or 0) <= call.ms then redis.call('ZADD', key('due'), 'LT', call.ms, records.address(record)) end
  return record
end

-- A turn that was lost leaves its reasons to the next.
function writes.take_turn(given)
  local address = redis.call('ZRANGE', key('due'), '-inf', call.ms, 'BYSCORE', 'LIMIT', 0, 1)[1]
  if not address then return {} end
  local parts = cmsgpack.unpack(address)
  local record = store.save(records.find({ project = parts[1], kind = parts[2], name = parts[3] }))
  local reasons = record.woken or {}
  for _, reason in ipairs(record.reasons) do reasons[reason] = 1 end
  record.reasons, record.woken = {}, nil
  for reason in pairs(reasons) do table.insert(record.reasons, reason) end
  record.fence, record.held_until = redis.call('INCR', key('records')), call.ms + given.ms
  redis.call('ZADD', key('due'), record.held_until, address)
  return { record }
end

local function in_turn(given)
  local record = store.load(records.hash(given), given.name)
  if not record or record.fence ~= given.fence then refuse('LeaseLost', 'this turn has been taken over') end
  record.value = given.value
  return store.save(record)
end

function writes.keep_turn(given)
  local record = in_turn(given)
  record.held_until = call.ms + given.ms
  redis.call('ZADD', key('due'), record.held_until, records.address(record))
  return true
end

writes.end_turn = once(function(given)
  local record = in_turn(given)
  record.held_until, record.reasons, record.fence = nil, {}, 0
  local wait = record.woken and 0 or given.ms
  if wait then
    redis.call('ZADD', key('due'), call.ms + wait, records.address(record))
  else
    redis.call('ZREM', key('due'), records.address(record))
  end
  return true
end)
