-- Letting work in, calling it off, and letting it in again.

function reads.quote(given)
  local project = projects.find(given.project)
  local reservation = budgets.reservation(given.worst, given.cap, nothing())
  local available, affordable = budgets.available(project, reservation)
  return {
    worst = given.worst, reservation = reservation, available = available, affordable = affordable,
    needs_approval = approvals.needed(project, given.profile),
  }
end

local function made_earlier(project, idempotency)
  local earlier = store.peek(key('project', project, 'idempotency'), idempotency.key)
  if not earlier then return nil end
  if earlier.body_digest ~= idempotency.body_digest then
    refuse('KeyReused', 'this idempotency key made campaign ' .. earlier.campaign
      .. ' from another body; send that body, or use a new key')
  end
  local campaign = campaigns.load(earlier.campaign)
    or refuse('KeyReused', 'this idempotency key made campaign ' .. earlier.campaign .. ', which was pruned; use a new key')
  return { campaign = campaign, created = false }
end

function reads.earlier(given)
  return { made_earlier(given.project, given.idempotency) }
end

local function add_jobs(campaign, submitted)
  local hash, dependents = key('campaign', campaign.id), {}
  for position, given in ipairs(submitted) do
    local job = store.create(hash, 'job:' .. position - 1, {
      index = position - 1, kind = given.kind, name = given.name, affinity = given.affinity, shape = given.shape,
      always = given.always or nil, max_attempts = given.max_attempts, waits = #given.after,
      worst = given.worst, spent = nothing(), held = nothing(), fence = 0, failures = 0,
    })
    jobs.set_part(campaign, job, 'spec', given.spec)
    if job.waits > 0 then jobs.set_part(campaign, job, 'after', cmsgpack.pack(given.after)) end
    for _, earlier in ipairs(given.after) do
      dependents[earlier] = dependents[earlier] or {}
      table.insert(dependents[earlier], job.index)
    end
    budgets.open(campaign, job)
    jobs.enter(campaign, job, (campaign.unapproved or job.waits > 0) and 'blocked' or 'queued')
  end
  for index, later in pairs(dependents) do
    jobs.set_part(campaign, jobs.load(campaign, index), 'dependents', cmsgpack.pack(later))
  end
end

function writes.submit(given)
  -- A campaign takes the id of the call that made it, so that a repeated call finds it.
  local campaign = campaigns.load(call.id)
  if campaign then return { campaign = campaign, created = true } end

  if given.token then given.project, given.submitter = tokens.submitter(given) end
  local project, submission = projects.find(given.project), given.submission
  local idempotency, used_keys = submission.idempotency, key('project', project.name, 'idempotency')
  local earlier = idempotency and made_earlier(project.name, idempotency)
  if earlier then return earlier end
  local profile = submission.profile and submission.profile.digest
  local needs_approval = approvals.needed(project, profile, submission.needs_approval)
  if needs_approval and not profile then
    refuse('Forbidden', 'project ' .. project.name .. ' requires approval, and this submission has no profile')
  end
  budgets.require(project, budgets.reservation(given.worst, submission.cap, nothing()))

  local names, kind = {}, submission.jobs[#submission.jobs].kind
  for position = 1, math.min(#submission.jobs, MAX_TAGS) do names[position] = submission.jobs[position].name end
  campaign = store.create(key('campaign', call.id), 'head', {
    name = names[1], kind = kind, tags = campaigns.tags(names, kind, submission.subjects),
    id = call.id, number = redis.call('INCR', key('campaigns')), project = project.name, jobs = #submission.jobs,
    labels = unless_empty(submission.labels), priority = submission.priority, queue = submission.queue,
    resume_key = submission.resume_key, profile = profile, submitter = given.submitter,
    needs_approval = submission.needs_approval or nil,
    worst = given.worst, cap = unless_empty(submission.cap),
    exposure = nothing(), reserved = nothing(), held = nothing(), spent = nothing(),
    last_event = 0, created_at = call.seconds,
  })
  if next(submission.trace) then store.create(key('campaign', call.id), 'trace', submission.trace) end
  if idempotency then
    store.create(used_keys, idempotency.key, { campaign = campaign.id, body_digest = idempotency.body_digest })
  end
  if needs_approval then approvals.request(campaign, submission.profile) end
  add_jobs(campaign, submission.jobs)
  campaigns.list(campaign)
  return { campaign = campaigns.conclude(campaign), created = true }
end

function writes.cancel(given)
  local campaign = campaigns.find(given)
  if campaign.ended_at or campaign.stopped then return campaign end
  if campaign.unapproved then approvals.withdraw(campaign) end
  campaigns.stop(campaign, 'cancelled', given.cause)
  return campaign
end

local function all_are_always(campaign, indexes)
  for _, index in ipairs(indexes) do
    if not jobs.load(campaign, index).always then return false end
  end
  return true
end

-- A job that ran in spite of a failure has gathered that failure, so it is done again too.
local function add_gatherers(campaign, again)
  local seen, position = {}, 1
  while again[position] do
    for _, index in ipairs(jobs.neighbours(campaign, again[position], 'dependents')) do
      local later = jobs.load(campaign, index)
      if later.always and later.state == 'done' and not seen[index] then
        seen[index] = true
        if all_are_always(campaign, jobs.neighbours(campaign, later, 'dependents')) then again[#again + 1] = later end
      end
    end
    position = position + 1
  end
end

writes.retry = once(function(given)
  local campaign = campaigns.find(given)
  require_not_stopped(campaign)
  local again = jobs.in_states(campaign, { 'failed', 'dead', 'skipped' })
  if #again == 0 then refuse('Conflict', 'campaign ' .. campaign.id .. ' has no failed job to retry') end
  if approvals.needed(projects.find(campaign.project), campaign.profile, campaign.needs_approval) then
    refuse('Conflict', 'the profile of campaign ' .. campaign.id .. ' is not approved; submit it again')
  end
  add_gatherers(campaign, again)
  budgets.require_growth(campaign, cost(function(unit)
    local exposure = campaign.exposure[unit]
    for _, job in ipairs(again) do exposure = exposure + job.worst[unit] - job.spent[unit] end
    return exposure
  end), campaign.cap)

  campaign.retries = (campaign.retries or 0) + 1
  if campaign.ended_at then campaign.reopened = (campaign.reopened or 0) + 1 end
  for _, job in ipairs(again) do
    job.failures, job.cause, job.ended_at, job.reopened = 0, nil, nil, (job.reopened or 0) + 1
    job.evidence = nil
    budgets.open(campaign, job)
    jobs.enter(campaign, job, 'blocked')
  end
  for _, job in ipairs(jobs.in_states(campaign, { 'blocked' })) do
    store.save(job).waits = 0
    for _, index in ipairs(jobs.neighbours(campaign, job, 'after')) do
      if jobs.load(campaign, index).state ~= 'done' then job.waits = job.waits + 1 end
    end
  end
  jobs.start_unblocked(campaign)
  return campaigns.conclude(campaign)
end)
