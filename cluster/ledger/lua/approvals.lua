-- Profiles, and the campaigns that wait for their approval.

local approvals = {}

function approvals.load(project, digest)
  return store.load(key('project', project, 'profiles'), digest)
end

function approvals.waiting(project, digest)
  return key('project', project, 'waiting', digest)
end

function approvals.needed(project, digest, asked)
  if not (project.requires_approval or asked) then return false end
  local approval = digest and approvals.load(project.name, digest)
  return not (approval and approval.state == 'approved')
end

function approvals.request(campaign, profile)
  campaign.unapproved = true
  redis.call('ZADD', approvals.waiting(campaign.project, profile.digest), campaign.number, campaign.id)
  if redis.call('ZADD', key('project', campaign.project, 'pending'), 'NX', campaign.number, profile.digest) == 1 then
    store.create(key('project', campaign.project, 'profiles'), profile.digest, {
      digest = profile.digest, document = profile.document, state = 'pending', requested_at = call.seconds,
    })
  end
end

function approvals.withdraw(campaign)
  local waiting = approvals.waiting(campaign.project, campaign.profile)
  campaign.unapproved = nil
  redis.call('ZREM', waiting, campaign.id)
  if redis.call('EXISTS', waiting) == 0 then
    redis.call('ZREM', key('project', campaign.project, 'pending'), campaign.profile)
  end
end

function reads.approval(given)
  local approval = approvals.load(projects.find(given.project).name, given.digest)
    or refuse('NotFound', 'project ' .. given.project .. ' has not been asked to approve profile ' .. given.digest)
  approval.campaigns = redis.call('ZCARD', approvals.waiting(given.project, given.digest))
  return approval
end

local function decision(state, carry_out)
  return function(given)
    local approval = reads.approval(given)
    -- Not `once`, which would keep a copy of the profile.
    if store.recall() then return approval end
    store.remember(true)
    approval.state, approval.campaigns = state, 0
    approval.decided_at, approval.decided_by, approval.reason = call.seconds, given.by, given.reason
    for _, id in ipairs(redis.call('ZRANGE', approvals.waiting(given.project, given.digest), 0, -1)) do
      local campaign = campaigns.load(id)
      approvals.withdraw(campaign)
      carry_out(campaign, given.reason)
    end
    return store.save(approval)
  end
end

writes.approve = decision('approved', function(campaign)
  jobs.start_unblocked(campaign)
  campaigns.conclude(campaign)
end)

writes.reject = decision('rejected', function(campaign, reason)
  campaigns.stop(campaign, 'rejected', reason)
end)
