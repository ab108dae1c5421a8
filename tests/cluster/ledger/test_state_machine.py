"""Any order of steps, each sent twice, against a model that keeps its own books."""

from collections import Counter, defaultdict
from contextlib import suppress

import pytest
import redis
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule
from hypothesis.stateful import run_state_machine_as_test as run

from reproof.cluster.ledger import (
    Allowance,
    Conflict,
    Cost,
    Job,
    JobState,
    LeaseLost,
    Ledger,
    NotFound,
    OverBudget,
    Profile,
    Submission,
)
from tests.cluster.ledger.steps import losing_every_first_reply

GRANTS = {"open": Cost(300, 300, 300), "strict": Cost(120, 120, 120)}
PLENTY = Cost(10**6, 10**6, 10**6)

projects = st.sampled_from(["open", "open", "strict"])
costs = st.builds(Cost, *[st.integers(0, 30)] * 3)
caps = st.just(Allowance()) | st.builds(Allowance, st.integers(0, 30), st.none() | st.integers(0, 30))
picks = st.integers(0, 1000)


@st.composite
def graphs(draw):
    return [
        Job(
            "search",
            f"job {index}",
            "{}",
            draw(costs),
            affinity=draw(st.sampled_from("ab")),
            after=tuple(draw(st.lists(st.integers(0, index - 1), max_size=2))) if index else (),
            always=draw(st.booleans()),
            max_attempts=draw(st.integers(1, 2)),
        )
        for index in range(draw(st.integers(1, 4)))
    ]


class Books(RuleBasedStateMachine):
    def __init__(self, url, ledger, lossy, doomed):
        super().__init__()
        with redis.Redis.from_url(url) as client:
            client.flushall()
        self.ledger, self.lossy, self.doomed = ledger, lossy, doomed
        self.grants = dict(GRANTS)
        for name, grant in GRANTS.items():
            ledger.create_project(name, grant=Allowance(*grant), requires_approval=name == "strict")
        self.campaigns = []
        self.held = {}  # For each lease that is still good.
        self.stale = []
        self.charged = defaultdict(Cost)
        self.checkpoints = {}
        self.reopened = Counter()

    def charge(self, lease, usage):
        job = lease.project, lease.campaign, lease.index
        self.charged[job] = Cost(*map(max, self.charged[job], usage.at_most(self.held[lease.campaign, lease.index][1])))
        return self.charged[job]

    def pick_lease(self, pick):
        return list(self.held.values())[pick % len(self.held)][0]

    def accept(self, lease):
        job = lease.campaign, lease.index
        assert job not in self.held
        assert (lease.usage, lease.checkpoint) == (self.charged[lease.project, *job], self.checkpoints.get(job))
        self.held[job] = lease, lease.held

    def drop(self, lease):
        del self.held[lease.campaign, lease.index]
        self.stale.append(lease)

    @initialize(cap=st.integers(0, 40), wanted=st.lists(st.integers(1, 30), min_size=3, max_size=3))
    def begin_with_jobs_that_compete_for_a_cap(self, cap, wanted):
        self.submit("open", [Job("search", "rival", "{}", Cost(30, 30, 30))] * 3, Allowance(cap), 0)
        for evaluations in wanted:
            self.claim(None)
            self.run_a_round(-1, Cost(evaluations), Cost(), b"", may_pause=True)

    @rule(project=projects, jobs=graphs(), cap=caps, priority=st.integers(0, 1))
    def submit(self, project, jobs, cap, priority):
        submission = Submission(jobs, cap=cap, priority=priority, profile=Profile(f"p{len(jobs) % 2}", "{}"))
        before = self.ledger.project(project)
        worst = sum((job.worst for job in jobs), Cost())
        needed = worst.at_most(Cost(*(10**6 if amount is None else amount for amount in cap)))
        if self.grants[project].covers(before.spent + before.reserved + needed):
            self.campaigns.append((project, self.lossy.submit(project, submission).campaign.id))
            assert self.ledger.project(project).reserved == before.reserved + needed
        else:
            with pytest.raises(OverBudget):
                self.lossy.submit(project, submission)

    @rule(prefer=st.sampled_from("ab"))
    def claim(self, prefer):
        if lease := self.lossy.claim(prefer=[prefer] if prefer else []):
            self.accept(lease)

    @rule()
    def claim_and_die(self):
        if lease := self.doomed.claim():
            self.accept(lease)
            self.lossy.heartbeat([])
            self.drop(lease)

    @precondition(lambda self: self.held)
    @rule(pick=picks, wanted=costs, usage=costs, data=st.binary(max_size=3), may_pause=st.booleans())
    def run_a_round(self, pick, wanted, usage, data, may_pause):
        lease = self.pick_lease(pick)
        granted = self.lossy.draw(lease, wanted)
        assert lease.job.worst.covers(granted)
        self.held[lease.campaign, lease.index] = lease, granted
        assert self.lossy.checkpoint(lease, data, usage) == self.charge(lease, usage)
        self.checkpoints[lease.campaign, lease.index] = data
        if may_pause and not granted.covers(wanted.at_most(lease.job.worst)):
            self.lossy.pause(lease)
            self.drop(lease)

    @precondition(lambda self: self.held)
    @rule(pick=picks, usage=costs, how=st.sampled_from(["finish", "fail", "fail for now", "release"]))
    def end_a_lease(self, pick, usage, how):
        self.charge(lease := self.pick_lease(pick), usage)
        if how == "finish":
            self.lossy.finish(lease, "witness", "{}", None, usage)
        elif how == "release":
            self.lossy.release(lease, usage=usage)
        else:
            self.lossy.fail(lease, "cause", retryable=how == "fail for now", usage=usage)
        self.drop(lease)

    @precondition(lambda self: self.stale)
    @rule(pick=picks)
    def use_a_stale_lease(self, pick):
        lease = self.stale[pick % len(self.stale)]
        with pytest.raises(LeaseLost):
            self.ledger.checkpoint(lease, b"stale", PLENTY)
        with suppress(LeaseLost):
            self.ledger.finish(lease, "break", "{}", None, PLENTY)

    @rule(pick=picks, amount=costs, how=st.sampled_from(["retry", "retry", "top up", "top up", "cancel", "move"]))
    def steer(self, pick, amount, how):
        project, campaign = self.campaigns[pick % len(self.campaigns)]
        with suppress(Conflict, OverBudget):
            if how == "cancel":
                self.lossy.cancel(project, campaign)
            elif how == "top up":
                self.lossy.top_up_campaign(project, campaign, amount)
            elif how == "retry":
                jobs = self.ledger.jobs(project, campaign).items
                self.lossy.retry(project, campaign)
                self.reopened.update((campaign, job.index) for job in jobs if job.state.ended and job.state != "done")
            elif self.lossy.move(project, campaign, "shared", "away"):
                for lease, _ in [held for job, held in self.held.items() if job[0] == campaign]:
                    self.drop(lease)
                self.lossy.move(project, campaign, "away", "shared")

    @rule(digest=st.sampled_from(["p0", "p1"]), approved=st.booleans(), amount=costs)
    def administer(self, digest, approved, amount):
        self.lossy.top_up_project("strict", amount)
        self.grants["strict"] += amount
        with suppress(NotFound):
            self.lossy.approve("strict", digest, "ada") if approved else self.lossy.reject("strict", digest, "ada", "")

    @invariant()
    def the_books_balance(self):
        assert self.ledger.audit() == []
        for project in self.ledger.projects():
            charges = [amount for job, amount in self.charged.items() if job[0] == project.name]
            assert project.spent == sum(charges, Cost())
            assert self.grants[project.name].covers(project.spent + project.reserved)
            if all(campaign.state.ended for campaign in self.ledger.campaigns(project.name).items):
                assert project.reserved == Cost()

    def teardown(self):
        """Whatever happened, the work can be brought to an end, and then each job has ended once per opening."""
        for project in GRANTS:
            self.ledger.top_up_project(project, PLENTY)
        for approval in self.ledger.approvals("strict").items:
            self.ledger.approve("strict", approval.digest, "ada")
        for project, campaign in self.campaigns:
            with suppress(Conflict):
                self.ledger.top_up_campaign(project, campaign, PLENTY)
        leases = [lease for lease, _ in self.held.values()]
        while lease := leases.pop() if leases else self.ledger.claim():
            self.ledger.finish(lease, "witness", "{}", None, Cost())
        self.the_books_balance()
        for project, campaign in self.campaigns:
            status, events = self.ledger.campaign(project, campaign), self.ledger.events(project, campaign)
            assert events.ended
            assert "break" not in status.verdicts
            ends = Counter(event.job for event in events.items if event.type == "job" and JobState(event.state).ended)
            assert ends == {index: 1 + self.reopened[campaign, index] for index in range(status.jobs)}


def test_the_books_balance_whatever_happens(ledger, doomed, redis_url):
    with losing_every_first_reply(Ledger(redis_url)) as lossy:
        run(lambda: Books(redis_url, ledger, lossy, doomed), settings=settings(stateful_step_count=30))
