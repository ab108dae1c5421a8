-- The assistant's notes, and each project's policy and tokens for it. No campaign, job or verdict refers to these.

-- A running note that has not been touched for so long has lost its server.
local SILENT_SECONDS = 60

local function assistance(given)
  local name = projects.find(given.project).name
  return store.peek(key('assistance'), name) or { send_source = false, spent = 0 }, name
end

local function keep_assistance(name, record)
  redis.call('HSET', key('assistance'), name, cmsgpack.pack(record))
  return record
end

function reads.assistance(given)
  return (assistance(given))
end

function writes.set_assistance(given)
  local record, name = assistance(given)
  if given.send_source ~= nil then record.send_source = given.send_source end
  record.grant = given.grant or record.grant
  return keep_assistance(name, record)
end

writes.charge_tokens = once(function(given)
  local record, name = assistance(given)
  if given.usual_grant and record.spent + given.tokens > (record.grant or given.usual_grant) then return false end
  record.spent = record.spent + given.tokens
  keep_assistance(name, record)
  return true
end)

local function note_head(project, id)
  local head = store.peek(key('project', project, 'notes'), id)
    or refuse('NotFound', 'project ' .. project .. ' has no note ' .. id)
  if head.state == 'running' and call.seconds - head.touched_at > SILENT_SECONDS then head.state = 'lost' end
  return head
end

local function keep_note(given, head)
  head.touched_at = call.seconds
  redis.call('HSET', key('project', given.project, 'notes'), given.id, cmsgpack.pack(head))
  if given.document then redis.call('HSET', key('project', given.project, 'note-texts'), given.id, given.document) end
  return head.state
end

writes.add_note = once(function(given)
  local all = key('project', projects.find(given.project).name, 'note-list')
  local number = redis.call('ZCARD', all) + 1
  redis.call('ZADD', all, number, given.id)
  redis.call('ZADD', all .. ':' .. given.about, number, given.id)
  return keep_note(given, { state = 'running' })
end)

function writes.save_note(given)
  local head = note_head(given.project, given.id)
  if head.state == 'running' then head.state = given.state end
  return keep_note(given, head)
end

function reads.note(given)
  local state = note_head(given.project, given.id).state
  return { state = state, document = redis.call('HGET', key('project', given.project, 'note-texts'), given.id) }
end

function reads.notes(given)
  local listing = key('project', projects.find(given.project).name, 'note-list')
  if given.about then listing = listing .. ':' .. given.about end
  local found = redis.call('ZREVRANGEBYSCORE', listing, given.cursor or '+inf', '-inf', 'LIMIT', 0, given.limit + 1)
  return page(found, given.limit, given.limit, function(id)
    local note = reads.note({ project = given.project, id = id })
    return note, #note.document
  end, function(id) return tonumber(redis.call('ZSCORE', listing, id)) end)
end
