-- A campaign's state, which follows from its jobs, and the steps that act on a whole campaign.

local CAMPAIGN_ENDS = { done = true, failed = true, cancelled = true, rejected = true }

local MAX_TAGS = 32

local campaigns = {}

function campaigns.load(id)
  return id:match('^%x+$') and store.load(key('campaign', id), 'head')
end

function campaigns.find(given)
  local campaign = campaigns.load(given.campaign)
  if campaign and campaign.project == given.project then return campaign end
  refuse('NotFound', 'project ' .. given.project .. ' has no campaign ' .. given.campaign
    .. '; it may have been pruned, or be in another project')
end

function campaigns.listing(project, state, label, value)
  return key('project', project, 'campaigns', state or '', label and label .. '=' .. value or '')
end

-- A tag is a word of a job's name, 'kind:KIND' or 'subject:DIGEST'.
function campaigns.tagged(project, tag)
  return key('project', project, 'tagged', tag)
end

-- `texts` are cut into words in one way, for the index and for a search of it.
function campaigns.tags(texts, kind, subjects)
  local tags, seen = {}, {}
  for _, text in ipairs(texts) do
    for word in text:lower():gmatch('[0-9a-z\128-\255]+') do
      if #tags < MAX_TAGS and not seen[word] then tags[#tags + 1], seen[word] = word, true end
    end
  end
  tags[#tags + 1] = kind and 'kind:' .. kind
  for position = 1, math.min(#subjects, MAX_TAGS) do tags[#tags + 1] = 'subject:' .. subjects[position] end
  return tags
end

function campaigns.listings(campaign, state)
  local listings = { campaigns.listing(campaign.project, state) }
  for label, value in pairs(campaign.labels or {}) do
    listings[#listings + 1] = campaigns.listing(campaign.project, state, label, value)
  end
  for _, tag in ipairs(not state and campaign.tags or {}) do
    listings[#listings + 1] = campaigns.tagged(campaign.project, tag)
  end
  return listings
end

function campaigns.list(campaign, state)
  for _, listing in ipairs(campaigns.listings(campaign, state)) do
    redis.call('ZADD', listing, campaign.number, campaign.id)
  end
end

function campaigns.state(campaign)
  local function count(state) return jobs.count(campaign, state) end
  local runnable = count('queued') + count('running')
  if runnable + count('blocked') + count('paused') == 0 then
    return campaign.stopped or count('done') == campaign.jobs and 'done' or 'failed'
  end
  return campaign.stopped and 'cancelling'
    or campaign.unapproved and 'awaiting_approval'
    or runnable == 0 and 'paused'
    or campaign.started_at and 'running'
    or 'queued'
end

-- Every step that changes a job ends with this.
function campaigns.conclude(campaign)
  jobs.wake_paused(campaign)
  budgets.settle(campaign)
  local before, state = campaign.state, campaigns.state(campaign)
  if state ~= before then
    for _, listing in ipairs(before and campaigns.listings(campaign, before) or {}) do
      redis.call('ZREM', listing, campaign.id)
    end
    campaigns.list(campaign, state)
    campaign.state, campaign.ended_at = state, CAMPAIGN_ENDS[state] and call.seconds or nil
    if campaign.resume_key then
      local unfinished = key('project', campaign.project, 'resume', campaign.resume_key)
      if campaign.ended_at or campaign.stopped then
        redis.call('ZREM', unfinished, campaign.id)
      else
        redis.call('ZADD', unfinished, campaign.number, campaign.id)
      end
    end
    events.add(campaign, { type = 'campaign', state = state, text = campaign.cause })
    call.channels[key('campaign', campaign.id, 'state')] = true
  end
  return store.save(campaign)
end

function campaigns.stop(campaign, state, cause)
  campaign.stopped, campaign.cause = state, cause
  for _, job in ipairs(jobs.in_states(campaign, { 'blocked', 'queued', 'paused' })) do
    jobs.finish(campaign, job, 'cancelled')
  end
  campaigns.conclude(campaign)
end

local function require_not_stopped(campaign)
  if campaign.stopped then
    refuse('Conflict', 'campaign ' .. campaign.id .. ' was ' .. campaign.stopped .. '; submit it again')
  end
end

writes.top_up_campaign = once(function(given)
  local campaign = campaigns.find(given)
  require_not_stopped(campaign)
  if not campaign.cap then refuse('Conflict', 'campaign ' .. campaign.id .. ' has no cap to raise') end
  local cap = raised(campaign.cap, given.amount)
  budgets.require_growth(campaign, campaign.exposure, cap)
  campaign.cap = cap
  jobs.wake_paused(campaign, true)
  return campaigns.conclude(campaign)
end)

function reads.resumable(given)
  local unfinished = key('project', projects.find(given.project).name, 'resume', given.resume_key)
  local found = {}
  for position, id in ipairs(redis.call('ZRANGE', unfinished, 0, -1)) do
    found[position] = { id, campaigns.load(id).queue }
  end
  return found
end

writes.move = once(function(given)
  local campaign = campaigns.find(given)
  if campaign.ended_at or campaign.queue ~= given.source then return false end
  for _, job in ipairs(jobs.in_states(campaign, { 'running' })) do jobs.set_aside(campaign, job, 'queued') end
  local lined_up = {}
  for _, job in ipairs(jobs.in_states(campaign, { 'queued' })) do
    if not job.due then
      queues.remove(campaign, job)
      lined_up[#lined_up + 1] = job
    end
  end
  campaign.queue = given.target
  for _, job in ipairs(lined_up) do queues.add(campaign, job) end
  campaigns.conclude(campaign)
  return true
end)
