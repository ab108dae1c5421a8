-- Reserving, holding and charging. In each unit:
--
--   campaign.exposure = the sum of (worst - spent) over its jobs that have not ended
--   campaign.reserved = min(exposure, cap - spent)
--   campaign.held     = the sum of (held - spent) over its jobs, which never passes reserved
--
-- A project's reserved and spent are the sums over its campaigns.

local budgets = {}

function budgets.reservation(exposure, cap, spent)
  return cost(function(unit)
    return math.min(exposure[unit], ((cap or UNLIMITED)[unit] or CEILING) - spent[unit])
  end)
end

-- What is left of the grant, and whether that is enough.
function budgets.available(project, needed)
  local grant = project.grant or UNLIMITED
  local left = cost(function(unit) return (grant[unit] or CEILING) - project.spent[unit] - project.reserved[unit] end)
  local shown = cost(function(unit) return (grant[unit] or left[unit] < needed[unit]) and left[unit] or nil end)
  return unless_empty(shown), covers(left, needed)
end

function budgets.require(project, needed)
  local available, enough = budgets.available(project, needed)
  if not enough then refuse('OverBudget', project.name, needed, available) end
end

-- Refuse unless the project can pay for this campaign with a new exposure or cap.
function budgets.require_growth(campaign, exposure, cap)
  local reservation = budgets.reservation(exposure, cap, campaign.spent)
  budgets.require(
    projects.find(campaign.project), cost(function(unit) return reservation[unit] - campaign.reserved[unit] end))
end

-- Bring the reservation in line with the exposure and the cap. It only grows after one of the checks above.
function budgets.settle(campaign)
  local reservation = budgets.reservation(campaign.exposure, campaign.cap, campaign.spent)
  for _, unit in ipairs(UNITS) do
    local change = reservation[unit] - campaign.reserved[unit]
    if change ~= 0 then
      local project = store.save(projects.find(campaign.project))
      project.reserved[unit] = project.reserved[unit] + change
    end
  end
  campaign.reserved = reservation
end

function budgets.hold(campaign, job, amounts)
  for _, unit in ipairs(UNITS) do
    campaign.held[unit] = campaign.held[unit] + amounts[unit] - job.held[unit]
    job.held[unit] = amounts[unit]
  end
  store.save(job)
end

-- The most of `wanted` that the job could hold now.
function budgets.grantable(campaign, job, wanted)
  local cap = campaign.cap or UNLIMITED
  return cost(function(unit)
    local free = cap[unit] and cap[unit] - campaign.spent[unit] - campaign.held[unit] or 0
    return math.max(job.held[unit], math.min(wanted[unit], job.worst[unit], job.held[unit] + free))
  end)
end

-- The hold of a job that is not running: nothing unused in a capped unit, and its worst case in any other.
function budgets.rest(campaign, job)
  local cap = campaign.cap or UNLIMITED
  budgets.hold(campaign, job, cost(function(unit) return cap[unit] and job.spent[unit] or job.worst[unit] end))
end

local function expose(campaign, job, sign)
  for _, unit in ipairs(UNITS) do
    campaign.exposure[unit] = campaign.exposure[unit] + sign * (job.worst[unit] - job.spent[unit])
  end
end

function budgets.open(campaign, job)
  expose(campaign, job, 1)
  budgets.rest(campaign, job)
end

function budgets.close(campaign, job)
  expose(campaign, job, -1)
  budgets.hold(campaign, job, job.spent)
end

function budgets.charge(campaign, job, usage)
  local amount = cost(function(unit) return math.max(0, math.min(usage[unit], job.held[unit]) - job.spent[unit]) end)
  if covers(nothing(), amount) then return end
  local project = store.save(projects.find(campaign.project))
  for _, unit in ipairs(UNITS) do
    for _, payer in ipairs({ job, campaign, project }) do
      payer.spent[unit] = payer.spent[unit] + amount[unit]
    end
    for _, account in ipairs({ campaign.held, campaign.exposure, campaign.reserved, project.reserved }) do
      account[unit] = account[unit] - amount[unit]
    end
  end
  store.save(job)
  store.save(campaign)
  redis.call('RPUSH', key('campaign', campaign.id, 'charges'),
    cmsgpack.pack({ job = job.index, fence = job.fence, amount = amount }))
end
