-- The invariants. Totals and indexes are worked out again from the jobs, the charges and the events.

local audit = {}

function audit.expect(holds, subject, complaint)
  if not holds and #call.complaints < 100 then table.insert(call.complaints, subject .. ': ' .. complaint) end
end

function audit.same(found, expected, subject, what)
  for _, names in ipairs({ found or {}, expected or {} }) do
    for name in pairs(names) do
      local one, other = (found or {})[name] or 0, (expected or {})[name] or 0
      if one ~= other then
        return audit.expect(false, subject, string.format('%s has %d for %s, not %d', what, one, name, other))
      end
    end
  end
end

function audit.add(total, amounts, sign)
  for _, unit in ipairs(UNITS) do total[unit] = total[unit] + (sign or 1) * amounts[unit] end
end

-- The sorted set must have this member. At the end, it must have no others.
function audit.member(set, member, subject)
  audit.expect(redis.call('ZSCORE', set, member), subject, 'is missing from ' .. set)
  call.sizes[set] = (call.sizes[set] or 0) + 1
end

function audit.place(campaign, job, subject)
  local queued = job.state == 'queued' and not job.due
  if job.due then audit.member(key('delayed'), jobs.address(campaign, job), subject) end
  if job.state == 'running' then audit.member(key('leases'), jobs.address(campaign, job), subject) end
  if queued then
    local place = queues.place(campaign, job)
    audit.member(key('queue', campaign.queue, 'line', campaign.project), place, subject)
    audit.member(key('queue', campaign.queue, 'warm', campaign.project), heading(job.affinity) .. place, subject)
    audit.member(key('queue', campaign.queue, 'shaped', campaign.project), heading(job.shape or '') .. place, subject)
  end
  if queued or job.state == 'running' then
    call.depths = tally(call.depths, campaign.queue .. ' ' .. campaign.project .. ' ' .. job.state, 1)
    audit.expect(not campaign.unapproved, subject, 'can run without approval')
  end
  audit.member(key('campaign', campaign.id, 'jobs'), jobs.entry(job.state, job.index), subject)
  if job.verdict then
    audit.member(key('campaign', campaign.id, 'jobs'), jobs.entry('=' .. job.verdict, job.index), subject)
  end
end

function audit.job(campaign, job, all, charged, ends)
  local subject = 'job ' .. jobs.address(campaign, job)
  audit.place(campaign, job, subject)
  audit.same(job.spent, charged, subject, 'spent')
  audit.expect(covers(job.held, job.spent), subject, 'was charged more than it holds')
  audit.expect(covers(job.worst, job.held), subject, 'holds more than its worst case')
  audit.expect(not JOB_ENDS[job.state] or covers(job.spent, job.held), subject, 'has ended with an unused hold')
  audit.expect(ends == (job.reopened or 0) + (JOB_ENDS[job.state] and 1 or 0), subject, 'ended ' .. ends .. ' times')
  audit.expect(JOB_ENDS[job.state] or job.state == 'running' or not campaign.stopped, subject, 'was not cancelled')
  if job.state == 'paused' and (campaign.state == 'paused' or jobs.count(campaign, 'paused') <= MAX_MISSES) then
    audit.expect(not covers(budgets.grantable(campaign, job, job.needs), job.needs), subject, 'could be woken')
  end
  local open, undone = 0, 0
  for _, index in ipairs(jobs.neighbours(campaign, job, 'after')) do
    if not JOB_ENDS[all[index].state] then open = open + 1 end
    if all[index].state ~= 'done' then undone = undone + 1 end
  end
  if job.state == 'blocked' then
    audit.expect(job.waits == open and (open > 0 or campaign.unapproved), subject, 'is blocked by the wrong jobs')
  elseif job.started_at and not job.always then
    audit.expect(undone == 0, subject, 'ran before the jobs that it needs were done')
  end
end

function audit.campaign(campaign)
  local subject, all, charged, ends = 'campaign ' .. campaign.id, {}, {}, {}
  for index = 0, campaign.jobs - 1 do
    all[index], charged[index] = store.peek(key('campaign', campaign.id), 'job:' .. index), nothing()
  end
  for _, charge in ipairs(unpacked(redis.call('LRANGE', key('campaign', campaign.id, 'charges'), 0, -1))) do
    audit.add(charged[charge.job], charge.amount)
  end
  for _, event in ipairs(unpacked(redis.call('ZRANGE', key('campaign', campaign.id, 'events'), 0, -1))) do
    if event.type == 'job' and JOB_ENDS[event.state] or event.type == 'campaign' and CAMPAIGN_ENDS[event.state] then
      ends = tally(ends, event.job or 'campaign', 1)
    end
  end

  local spent, held, exposure, states, verdicts = nothing(), nothing(), nothing(), nil, nil
  for index, job in pairs(all) do
    audit.job(campaign, job, all, charged[index], ends[index] or 0)
    audit.add(spent, charged[index])
    audit.add(held, job.held)
    audit.add(held, job.spent, -1)
    if not JOB_ENDS[job.state] then
      audit.add(exposure, job.worst)
      audit.add(exposure, job.spent, -1)
    end
    states, verdicts = tally(states, job.state, 1), job.verdict and tally(verdicts, job.verdict, 1) or verdicts
  end
  audit.same(campaign.spent, spent, subject, 'spent')
  audit.same(campaign.held, held, subject, 'held')
  audit.same(campaign.exposure, exposure, subject, 'exposure')
  audit.same(campaign.reserved, budgets.reservation(exposure, campaign.cap, spent), subject, 'reserved')
  audit.same(campaign.states, states, subject, 'the count of states')
  audit.same(campaign.verdicts, verdicts, subject, 'the count of verdicts')
  audit.expect(covers(campaign.reserved, held), subject, 'its jobs hold more than is reserved')
  audit.expect(covers(campaign.cap or UNLIMITED, spent), subject, 'has spent more than its cap')
  audit.expect(campaign.state == campaigns.state(campaign), subject, 'its state does not follow from its jobs')
  local times = ends.campaign or 0
  audit.expect(times == (campaign.reopened or 0) + (campaign.ended_at and 1 or 0), subject,
    'ended ' .. times .. ' times')

  for _, listings in ipairs({ campaigns.listings(campaign), campaigns.listings(campaign, campaign.state) }) do
    for _, listing in ipairs(listings) do audit.member(listing, campaign.id, subject) end
  end
  if campaign.unapproved then
    audit.member(approvals.waiting(campaign.project, campaign.profile), campaign.id, subject)
    audit.expect(redis.call('ZSCORE', key('project', campaign.project, 'pending'), campaign.profile), subject,
      'waits for a profile that is not pending')
  end
  if campaign.resume_key and not campaign.ended_at and not campaign.stopped then
    audit.member(key('project', campaign.project, 'resume', campaign.resume_key), campaign.id, subject)
  end
  return spent
end

function audit.project(project)
  local subject, spent, reserved = 'project ' .. project.name, nothing(), nothing()
  local ids = redis.call('ZRANGE', campaigns.listing(project.name), 0, -1)
  for _, id in ipairs(ids) do
    local campaign = store.peek(key('campaign', id), 'head')
    audit.add(spent, audit.campaign(campaign))
    audit.add(reserved, campaign.reserved)
  end
  audit.add(spent, project.forgotten or nothing())
  audit.same(project.spent, spent, subject, 'spent')
  audit.same(project.reserved, reserved, subject, 'reserved')
  audit.add(spent, reserved)
  audit.expect(covers(project.grant or UNLIMITED, spent), subject, 'has spent and reserved more than its grant')
  for _, state in ipairs({ 'awaiting_approval', 'queued', 'running', 'paused', 'cancelling', 'failed' }) do
    local listing = campaigns.listing(project.name, state)
    call.sizes[listing] = call.sizes[listing] or 0
  end
  return #ids
end

function audit.queues()
  local depths
  for _, share in ipairs(reads.depths()) do
    local subject = share.queue .. ' ' .. share.project
    depths = tally(tally(depths, subject .. ' queued', share.queued), subject .. ' running', share.running)
    if share.queued > 0 then audit.member(key('queue', share.queue, 'shares'), share.rank or '', subject) end
  end
  audit.same(depths, call.depths, 'queues', 'the count')
  for _, name in ipairs(redis.call('SMEMBERS', key('queues'))) do
    local shares = key('queue', name, 'shares')
    audit.expect(redis.call('XLEN', key('queue', name, 'bell')) == (call.sizes[shares] and 1 or 0),
      'queue ' .. name, 'its bell is wrong')
    call.sizes[shares] = call.sizes[shares] or 0
  end
end

function reads.audit()
  call.complaints, call.sizes = {}, { [key('leases')] = 0, [key('delayed')] = 0 }
  local listed = tonumber(redis.call('GET', key('forgotten')) or 0)
  for _, project in ipairs(reads.projects()) do listed = listed + audit.project(project) end
  audit.expect(listed == tonumber(redis.call('GET', key('campaigns')) or 0), 'ledger', 'has lost a campaign')
  audit.queues()
  for set, size in pairs(call.sizes) do
    audit.expect(redis.call('ZCARD', set) <= size, set, 'has members that it should not')
  end
  return call.complaints
end
