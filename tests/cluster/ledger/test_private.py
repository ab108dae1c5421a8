import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from reproof.cluster.ledger import Cost, PrivateQueue
from tests.cluster.ledger.steps import drain, job, submit

COMMAND = """
import pathlib, sys
from reproof.cluster.ledger import *
ledger = Ledger(sys.argv[1], lease_seconds=3600)
queue = PrivateQueue(ledger, pathlib.Path(sys.argv[2]))
ledger.submit("lab", Submission([Job("search", "a", "{}", Cost(50))] * 2, queue=queue.name, resume_key="key"))
lease = ledger.claim(queue.name)
ledger.checkpoint(lease, b"half", Cost(25))
print(lease.campaign, flush=True)
input()
"""


def test_a_campaign_is_taken_over_the_moment_its_command_is_killed_and_not_before(lab, redis_url, tmp_path):
    arguments = [sys.executable, "-c", COMMAND, redis_url, tmp_path]
    with PrivateQueue(lab, tmp_path) as queue:
        with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as command:
            campaign = command.stdout.readline().strip()
            assert queue.take_over("lab", "key") is None
            command.kill()
        assert (queue.take_over("lab", "another key"), queue.take_over("other", "key")) == (None, None)
        assert queue.take_over("lab", "key") == campaign
        first, second = drain(lab, queue=queue.name)
        assert (first.checkpoint, first.usage, first.attempt, second.checkpoint) == (b"half", Cost(25), 1, None)
    assert lab.resumable("lab", "key") == []
    assert list(tmp_path.iterdir()) == []


def test_of_many_commands_one_takes_over_each_abandoned_campaign(lab, tmp_path):
    with PrivateQueue(lab, tmp_path) as gone:
        abandoned = [submit(lab, job(), queue=gone.name, resume_key="key") for _ in range(2)]
        lab.cancel("lab", submit(lab, queue=gone.name, resume_key="key"))
    submit(lab, resume_key="key")
    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        queues = [stack.enter_context(PrivateQueue(lab, tmp_path)) for _ in range(8)]
        taken = list(pool.map(lambda queue: queue.take_over("lab", "key"), queues))
    assert sorted(filter(None, taken)) == sorted(abandoned)
