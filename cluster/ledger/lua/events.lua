-- A campaign's events. They are a sorted set, since even the shortest stream takes kilobytes.

local events = {}

function events.add(campaign, event)
  campaign.last_event = campaign.last_event + 1
  event.id, event.at = campaign.last_event, call.seconds
  redis.call('ZADD', key('campaign', campaign.id, 'events'), event.id, cmsgpack.pack(event))
  call.channels[key('campaign', campaign.id)] = true
  store.save(campaign)
end

function events.forget(campaign, job, kind)
  local field = kind .. '_event'
  if job[field] then
    redis.call('ZREMRANGEBYSCORE', key('campaign', campaign.id, 'events'), job[field], job[field])
    job[field] = nil
  end
end

-- An event takes the place of the job's last one of its kind, unless that one was `lasting`.
function events.about_job(campaign, job, kind, text, lasting)
  events.forget(campaign, job, kind)
  events.add(campaign, {
    type = kind, job = job.index, name = job.name, state = job.state, verdict = job.verdict, text = text,
  })
  if not lasting then job[kind .. '_event'] = campaign.last_event end
  store.save(job)
end
