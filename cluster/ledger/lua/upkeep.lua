-- Copying the whole ledger, and forgetting what is old.

local READERS = {
  string = function(name) return { redis.call('GET', name) } end,
  hash = function(name) return redis.call('HGETALL', name) end,
  set = function(name) return redis.call('SMEMBERS', name) end,
  list = function(name) return redis.call('LRANGE', name, 0, -1) end,
  zset = function(name)
    local words = redis.call('ZRANGE', name, 0, -1, 'WITHSCORES')
    for position = 1, #words, 2 do words[position], words[position + 1] = words[position + 1], words[position] end
    return words
  end,
  -- The only streams are bells, which have one entry or none.
  stream = function(name) return (redis.call('XRANGE', name, '-', '+', 'COUNT', 1)[1] or {})[2] or {} end,
}

-- Each key that is meant to last, with its type and the words that would write it again.
function reads.export()
  local all = {}
  for _, name in ipairs(redis.call('KEYS', key('*'))) do
    if redis.call('PTTL', name) == -1 and name ~= key('rates') and name ~= key('presence') then
      local kind = redis.call('TYPE', name).ok
      all[#all + 1] = { name, kind, READERS[kind](name) }
    end
  end
  return true, all
end

function writes.forget(given)
  local project = projects.find(given.project)
  for _, id in ipairs(given.campaigns) do
    local campaign = campaigns.load(id)
    if campaign and campaign.project == project.name and campaign.ended_at then
      for _, listings in ipairs({ campaigns.listings(campaign), campaigns.listings(campaign, campaign.state) }) do
        for _, listing in ipairs(listings) do redis.call('ZREM', listing, id) end
      end
      local earlier = project.forgotten or nothing()
      store.save(project).forgotten = cost(function(unit) return earlier[unit] + campaign.spent[unit] end)
      redis.call('INCR', key('forgotten'))
      local hash = key('campaign', id)
      redis.call('DEL', hash, hash .. ':jobs', hash .. ':events', hash .. ':charges')
      call.loaded[hash .. ' head'] = nil
    end
  end
  return true
end

function writes.disown(given)
  for _, digest in ipairs(given.digests) do redis.call('SREM', key('project', given.project, 'blobs'), digest) end
  for _, memo in ipairs(given.memos) do redis.call('HDEL', key('project', given.project, 'memos'), memo) end
  return true
end
