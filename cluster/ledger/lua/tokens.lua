-- Tokens, known only by the hash of their secret, and the rate at which each may be used.

local tokens = {}

local function owned_by(project)
  return project and key('project', projects.find(project).name, 'tokens') or key('admins')
end

local function issue(hash, project, role, name)
  local number = redis.call('HLEN', key('tokens'))
  redis.call('HSET', owned_by(project), call.id, hash)
  return store.create(key('tokens'), hash, {
    id = call.id, number = number, project = project, role = role, name = name, created_at = call.seconds,
  })
end

local function revoke(token)
  token.revoked_at = token.revoked_at or call.seconds
  return store.save(token)
end

-- The generic cell rate algorithm: one number for each token, the time at which its bucket is full again.
local function count_request(token, rate)
  local interval = math.ceil(1e6 / rate.per_second)
  local full_at = math.max(tonumber(redis.call('HGET', key('rates'), token.id)) or 0, call.us) + interval
  local early = full_at - call.us - rate.burst * interval
  if early > 0 then refuse('RateLimited', early / 1e6) end
  -- Kept out of the append-only file, or every request would wait for the disk. A restart only refills the buckets.
  redis.set_repl(redis.REPL_NONE)
  redis.call('HSET', key('rates'), token.id, full_at)
  redis.set_repl(redis.REPL_ALL)
end

function writes.authenticate(given)
  local token = store.peek(key('tokens'), given.token)
  if not token or token.revoked_at then refuse('Unauthenticated', 'the token is unknown or was revoked') end
  if given.rate then count_request(token, given.rate) end
  return token
end

-- A session stands for a token until it expires, is closed, or the token is revoked.
function writes.open_session(given)
  local token = writes.authenticate(given)
  redis.call('SET', key('session', given.session), given.token, 'EX', given.seconds)
  return token
end

function writes.resume_session(given)
  given.token = redis.call('GET', key('session', given.session)) or refuse('Unauthenticated', 'the session has ended')
  return writes.authenticate(given)
end

function writes.close_session(given)
  redis.call('DEL', key('session', given.session))
  return true
end

-- The project that the caller may submit to, and the id of the caller's token.
function tokens.submitter(given)
  local token = writes.authenticate(given)
  local project = given.project or token.project
    or refuse('InputError', 'project: this token belongs to no project; name the one to submit to')
  if (token.project or project) ~= project then
    refuse('Forbidden', 'this token belongs to project ' .. token.project)
  end
  if token.role ~= 'submitter' and token.role ~= 'admin' then
    refuse('Forbidden', "this token's role is " .. token.role .. '; submitting needs submitter or admin')
  end
  return project, token.id
end

function writes.create_token(given)
  return store.load(key('tokens'), given.token) or issue(given.token, given.project, given.role, given.name)
end

function writes.bootstrap(given)
  local token = store.load(key('tokens'), given.token)
  if token and not token.replaced and (token.revoked_at or not token.bootstrap) then
    refuse('Conflict', 'the admin token was revoked, or is in use as another token; choose a new one')
  end
  local hash = redis.call('SET', key('bootstrap'), given.token, 'GET')
  local earlier = hash and hash ~= given.token and store.load(key('tokens'), hash)
  if earlier and not earlier.revoked_at then revoke(earlier).replaced = true end
  token = token or issue(given.token, nil, 'admin', 'bootstrap')
  token.bootstrap, token.revoked_at, token.replaced = true, nil, nil
  return store.save(token)
end

function writes.revoke_token(given)
  local hash = redis.call('HGET', owned_by(given.project), given.id)
    or refuse('NotFound', 'there is no token ' .. given.id .. ' here')
  local token = revoke(store.load(key('tokens'), hash))
  token.replaced = nil
  return token
end

function reads.tokens(given)
  local all = {}
  for position, hash in ipairs(redis.call('HVALS', owned_by(given.project))) do
    all[position] = store.peek(key('tokens'), hash)
  end
  table.sort(all, function(one, other) return one.number < other.number end)
  return all
end
