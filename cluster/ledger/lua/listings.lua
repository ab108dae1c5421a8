-- Status and pages. A page costs what it returns, however much else is stored.

-- Two filters are met by walking the index of one, and a page ends after this many entries of it.
local MAX_WALKED = 1000
-- A page of results or profiles ends once it is this long.
local MAX_PAGE_BYTES = 8 * 2 ^ 20

reads.campaign = campaigns.find

-- `entries` holds one more than may be walked, if there are more. `fetch` gives an entry's item, if it matches, and the
-- item's size; `cursor_of` gives where a page that starts with an entry starts.
local function page(entries, walked, limit, fetch, cursor_of)
  local items, bytes = {}, 0
  for position, entry in ipairs(entries) do
    if position > walked or #items == limit or bytes >= MAX_PAGE_BYTES then
      return { items = items, cursor = string.format('%d', cursor_of(entry)) }
    end
    local item, size = fetch(entry)
    items[#items + 1], bytes = item, bytes + (size or 0)
  end
  return { items = items }
end

function reads.campaigns(given)
  local project = projects.find(given.project).name
  local listings = {}
  for label, value in pairs(given.labels) do
    listings[#listings + 1] = campaigns.listing(project, given.state, label, value)
  end
  if given.state and #listings == 0 then listings[1] = campaigns.listing(project, given.state) end
  for _, tag in ipairs(campaigns.tags({ given.words }, given.kind, { given.subject })) do
    listings[#listings + 1] = campaigns.tagged(project, tag)
  end
  table.sort(listings, function(one, other) return redis.call('ZCARD', one) < redis.call('ZCARD', other) end)
  local shortest = table.remove(listings, 1) or campaigns.listing(project)
  local walked = #listings > 0 and MAX_WALKED or given.limit
  local ids = redis.call('ZRANGE', shortest, given.cursor or '+inf', '-inf', 'BYSCORE', 'REV', 'LIMIT', 0, walked + 1)
  return page(ids, walked, given.limit, function(id)
    for _, listing in ipairs(listings) do
      if not redis.call('ZSCORE', listing, id) then return nil end
    end
    return store.peek(key('campaign', id), 'head')
  end, function(id) return redis.call('ZSCORE', shortest, id) end)
end

local function described(campaign, job)
  job.after = jobs.neighbours(campaign, job, 'after')
  job.result = job.verdict and jobs.part(campaign, job, 'result')
  job.progress = job.started_at and not job.ended_at and jobs.part(campaign, job, 'progress') or nil
  return job, #(job.result or job.progress or '') + #(job.cause or '')
end

local function job_at(campaign, index)
  return index < campaign.jobs and jobs.load(campaign, index)
    or refuse('NotFound', string.format('campaign %s has no job %d', campaign.id, index))
end

function reads.job(given)
  local campaign = campaigns.find(given)
  return (described(campaign, job_at(campaign, given.index)))
end

function reads.chosen_jobs(given)
  local campaign, count = campaigns.find(given), #given.indexes
  return page(given.indexes, count, count, function(index)
    return described(campaign, job_at(campaign, index))
  end, tonumber)
end

function reads.recall(given)
  return { store.peek(key('project', given.project, 'memos'), given.memo) }
end

function reads.jobs(given)
  local campaign = campaigns.find(given)
  local from = math.min(given.cursor or 0, campaign.jobs)
  local heading = given.verdict and '=' .. given.verdict or given.state
  local walked = given.verdict and given.state and MAX_WALKED or given.limit
  local indexes = heading and jobs.indexed(campaign, heading, from, walked + 1) or {}
  if not heading then
    for index = from, math.min(from + walked, campaign.jobs - 1) do indexes[#indexes + 1] = index end
  end
  return page(indexes, walked, given.limit, function(index)
    local job = jobs.load(campaign, index)
    if job.state == (given.state or job.state) then return described(campaign, job) end
  end, tonumber)
end

function reads.approvals(given)
  local pending = key('project', projects.find(given.project).name, 'pending')
  local digests = redis.call('ZRANGE', pending, given.cursor or 0, '+inf', 'BYSCORE', 'LIMIT', 0, given.limit + 1)
  return page(digests, given.limit, given.limit, function(digest)
    local approval = reads.approval({ project = given.project, digest = digest })
    return approval, #approval.document
  end, function(digest) return redis.call('ZSCORE', pending, digest) end)
end

local function unpacked(list)
  for position, packed in ipairs(list) do list[position] = cmsgpack.unpack(packed) end
  return list
end

function reads.events(given)
  local campaign = campaigns.find(given)
  local items = unpacked(redis.call('ZRANGE', key('campaign', campaign.id, 'events'),
    given.after + 1, '+inf', 'BYSCORE', 'LIMIT', 0, given.limit))
  local last = #items > 0 and items[#items].id or given.after
  return { items = items, ended = campaign.ended_at ~= nil and last >= campaign.last_event }
end

function reads.charges(given)
  return unpacked(redis.call('LRANGE', key('campaign', campaigns.find(given).id, 'charges'), 0, -1))
end
