-- Projects, their settings, and the blobs that they own.

local UNITS = { 'evaluations', 'cpu_ms', 'gpu_ms' }
local UNLIMITED = {}
-- Doubles hold integers exactly up to here, so even an unlimited project stops at it.
local CEILING = 9e15

local projects = {}

local function cost(of_unit)
  return { evaluations = of_unit('evaluations'), cpu_ms = of_unit('cpu_ms'), gpu_ms = of_unit('gpu_ms') }
end

local function nothing()
  return { evaluations = 0, cpu_ms = 0, gpu_ms = 0 }
end

local function covers(amounts, needed)
  for _, unit in ipairs(UNITS) do
    if amounts[unit] and amounts[unit] < needed[unit] then return false end
  end
  return true
end

local function raised(allowance, amount)
  return cost(function(unit) return allowance[unit] and math.min(allowance[unit] + amount[unit], CEILING) end)
end

function projects.find(name)
  return store.load(key('projects'), name) or refuse('NotFound', 'there is no project ' .. name)
end

writes.create_project = once(function(given)
  local project = store.load(key('projects'), given.project)
  if project then
    return given.exist_ok and project or refuse('Conflict', 'project ' .. given.project .. ' exists already')
  end
  return store.create(key('projects'), given.project, {
    name = given.project, grant = unless_empty(given.grant), spent = nothing(), reserved = nothing(),
    weight = given.weight, requires_approval = given.requires_approval,
  })
end)

writes.update_project = once(function(given)
  local project = projects.find(given.project)
  if given.grant then
    for _, unit in ipairs(UNITS) do
      local used = project.spent[unit] + project.reserved[unit]
      if (given.grant[unit] or used) < used then
        refuse('Conflict', string.format(
          'grant.%s: project %s has spent and reserved %d; grant at least that, or cancel campaigns first',
          unit, project.name, used))
      end
    end
    project.grant = unless_empty(given.grant)
  end
  project.weight = given.weight or project.weight
  if given.requires_approval ~= nil then project.requires_approval = given.requires_approval end
  return store.save(project)
end)

writes.top_up_project = once(function(given)
  local project = projects.find(given.project)
  project.grant = project.grant and raised(project.grant, given.amount)
  return store.save(project)
end)

function reads.project(given)
  return projects.find(given.project)
end

function reads.projects()
  local all = {}
  for position, packed in ipairs(redis.call('HVALS', key('projects'))) do
    all[position] = cmsgpack.unpack(packed)
  end
  table.sort(all, function(one, other) return one.name < other.name end)
  return all
end

function projects.own(name, digest)
  redis.call('SADD', key('project', name, 'blobs'), digest)
end

function writes.own(given)
  projects.find(given.project)
  for _, digest in ipairs(given.digests) do projects.own(given.project, digest) end
  return true
end

function reads.unowned(given)
  local owned, missing = key('project', projects.find(given.project).name, 'blobs'), {}
  for _, digest in ipairs(given.digests) do
    if redis.call('SISMEMBER', owned, digest) == 0 then missing[#missing + 1] = digest end
  end
  return missing
end
