"""Shorthand for the ledger's tests."""

import redis

from reproof.cluster.ledger import Cost, Job, Submission


def job(name="job", evaluations=100, **fields):
    return Job("search", name, '{"secret": "spec"}', Cost(evaluations, 1000, 0), **fields)


def submit(ledger, *jobs, project="lab", **fields):
    return ledger.submit(project, Submission(jobs or [job()], **fields)).campaign.id


def finish(ledger, lease, evaluations=0, verdict="no_witness"):
    return ledger.finish(lease, verdict, f'"{lease.job.name}"', None, Cost(evaluations))


def drain(ledger, **claim):
    """Run the queue dry, one job at a time, and give the leases in order."""
    leases = []
    while lease := ledger.claim(**claim):
        finish(ledger, lease)
        leases.append(lease)
    return leases


def names(leases):
    return [lease.job.name for lease in leases]


def states(ledger, campaign):
    return [status.state for status in ledger.jobs("lab", campaign).items]


def balance(ledger):
    project = ledger.project("lab")
    return project.spent.evaluations, project.reserved.evaluations


def pages(list_page):
    page = list_page(None)
    yield from page.items
    while page.cursor:
        page = list_page(page.cursor)
        yield from page.items


def losing_every_first_reply(ledger):
    """Redis carries out each call, the reply is lost, and the ledger has to send the call again."""
    send, seen = ledger._redis._send, set()

    def lossy(*command):
        reply = send(*command)
        if command[0] == "FCALL" and command not in seen:
            seen.add(command)
            raise redis.ConnectionError
        return reply

    ledger._redis._send = lossy
    return ledger


def commands_run(url, action):
    """How many commands Redis runs for an action, those inside functions included."""
    with redis.Redis.from_url(url) as client:
        before = client.info("stats")["total_commands_processed"]
        action()
        return client.info("stats")["total_commands_processed"] - before
