import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

from reproof.cluster.ledger import Allowance, Conflict, Cost, Job, OverBudget, Submission
from tests.cluster.ledger.steps import balance, finish, job, states, submit


def test_the_worst_case_is_reserved_and_the_unused_part_is_refunded(lab):
    campaign = submit(lab, job("a", 300), job("b", 200))
    assert balance(lab) == (0, 500)
    finish(lab, lab.claim(), 40)
    assert balance(lab) == (40, 200)
    finish(lab, lab.claim(), 200)
    assert balance(lab) == (240, 0)
    assert lab.campaign("lab", campaign).spent == Cost(240)


def test_work_over_the_budget_is_refused_whole_with_the_amounts(lab):
    submit(lab, job(evaluations=400))
    with pytest.raises(OverBudget, match=r"needs 601 evaluations, 2 CPU-seconds .* has 600 evaluations, unl") as caught:
        submit(lab, job(evaluations=1), job(evaluations=600))
    refusal = pickle.loads(pickle.dumps(caught.value))
    assert (refusal.needed, refusal.available) == (Cost(601, 2000), Allowance(600))
    assert len(lab.campaigns("lab").items) == 1
    lab.top_up_project("lab", Cost(1, 5))
    submit(lab, job(evaluations=1), job(evaluations=600))
    assert lab.project("lab").grant == Allowance(1001)


def test_a_quote_says_what_would_be_reserved_and_reserves_nothing(lab):
    whole = lab.quote("lab", Submission([job(evaluations=900)] * 2))
    capped = lab.quote("lab", Submission([job(evaluations=900)] * 2, cap=Allowance(50)))
    assert (whole.reservation, whole.available, whole.affordable) == (Cost(1800, 2000), Allowance(1000), False)
    assert (capped.worst, capped.reservation, capped.affordable) == (Cost(1800, 2000), Cost(50, 2000), True)
    assert lab.quote("other", Submission([job()])).available == Allowance()
    assert balance(lab) == (0, 0)


def test_500_racing_submissions_never_overspend(lab):
    def attempt(_):
        try:
            return submit(lab, job(evaluations=7))
        except OverBudget:
            return None

    with ThreadPoolExecutor(100) as pool:
        accepted = set(pool.map(attempt, range(500))) - {None}
    assert len(accepted) == 1000 // 7
    assert balance(lab) == (0, 994)
    assert {campaign.id for campaign in lab.campaigns("lab", limit=1000).items} == accepted


def test_a_round_is_charged_once_whatever_is_repeated(lab):
    campaign = submit(lab)
    first = lab.claim()
    for usage in (10, 10, 30, 20):
        lab.checkpoint(first, b"state", Cost(usage))
    lab.release(first)
    second = lab.claim()
    assert second.usage == Cost(30)
    lab.checkpoint(second, b"state", Cost(30))
    finish(lab, second, 45)
    charges = [(charge.fence, charge.amount.evaluations) for charge in lab.charges("lab", campaign)]
    assert charges == [(1, 10), (1, 20), (2, 15)]
    assert balance(lab) == (45, 0)


def test_a_charge_never_passes_what_is_held(lab):
    submit(lab, cap=Allowance(60))
    lease = lab.claim()
    assert lease.held == Cost(0, 1000)
    assert lab.draw(lease, Cost(25)) == Cost(25, 1000)
    assert lab.checkpoint(lease, None, Cost(500, 5000, 7)) == Cost(25, 1000, 0)


def test_a_capped_campaign_pauses_when_it_runs_out_and_resumes_on_top_up(lab):
    campaign = submit(lab, job(evaluations=5000), cap=Allowance(100))
    lease = lab.claim()
    assert lab.draw(lease, Cost(80)).evaluations == 80
    lab.checkpoint(lease, b"round 1", Cost(80))
    assert lab.draw(lease, Cost(160)).evaluations == 100
    assert lab.pause(lease) == "paused"
    assert (lab.campaign("lab", campaign).state, lab.claim(), balance(lab)) == ("paused", None, (80, 20))

    assert lab.top_up_campaign("lab", campaign, Cost(59)).state == "paused"
    with pytest.raises(OverBudget):
        lab.top_up_campaign("lab", campaign, Cost(842))
    assert lab.top_up_campaign("lab", campaign, Cost(1)).state == "running"
    lease = lab.claim()
    assert (lease.checkpoint, lease.usage, lease.held.evaluations, lease.attempt) == (b"round 1", Cost(80), 160, 1)


def test_a_paused_job_wakes_when_another_returns_its_hold(lab):
    campaign = submit(lab, job("greedy"), job("short"), cap=Allowance(100))
    greedy, short = lab.claim(), lab.claim()
    lab.draw(greedy, Cost(100))
    assert lab.draw(short, Cost(50)).evaluations == 0
    lab.pause(short)
    assert lab.campaign("lab", campaign).state == "running"
    finish(lab, greedy, 30)
    assert lab.claim().held.evaluations == 50


def test_a_job_that_fits_is_found_behind_many_that_do_not(lab):
    campaign = submit(lab, *[job()] * 82, cap=Allowance(50))
    lab.draw(holder := lab.claim(), Cost(50))
    for needs in [100] * 80 + [10]:
        lab.pause(lab.claim(), Cost(needs))
    finish(lab, holder, 40)
    assert states(lab, campaign) == ["done", *["paused"] * 80, "queued"]


def test_a_job_that_holds_its_worst_case_cannot_pause(lab):
    submit(lab, cap=Allowance(500))
    lease = lab.claim()
    assert lab.draw(lease, Cost(101)).evaluations == 100
    with pytest.raises(Conflict, match="gain it nothing"):
        lab.pause(lease)
    assert lab.heartbeat([lease]) == ["alive"]


def test_a_cap_holds_no_more_than_the_remaining_jobs_can_use(lab):
    submit(lab, job(), job(), cap=Allowance(150))
    finish(lab, lab.claim())
    assert balance(lab) == (0, 100)


def test_only_a_capped_campaign_can_be_topped_up(lab):
    with pytest.raises(Conflict, match="no cap"):
        lab.top_up_campaign("lab", submit(lab), Cost(1))


def test_a_grant_cannot_be_cut_below_what_is_promised(lab):
    submit(lab)
    with pytest.raises(Conflict, match="spent and reserved 100"):
        lab.update_project("lab", grant=Allowance(99), weight=5)
    assert lab.project("lab").weight == 1
    assert lab.update_project("lab", grant=Allowance(100)).grant == Allowance(100)
    assert lab.update_project("lab", grant=Allowance()).grant == Allowance()


def test_a_project_is_created_once(lab):
    with pytest.raises(Conflict):
        lab.create_project("lab")
    assert lab.create_project("lab", exist_ok=True).grant == Allowance(1000)
    assert [project.name for project in lab.projects()] == ["lab", "other"]


def test_the_largest_amounts_are_counted_exactly(lab):
    huge = Job("search", "huge", "{}", Cost(10**15 - 1))
    for _ in range(9):
        submit(lab, huge, project="other")
    with pytest.raises(OverBudget, match="has 9 evaluations"):
        submit(lab, huge, project="other")
    lab.checkpoint(lab.claim(), None, Cost(10**15 - 3))
    project = lab.project("other")
    assert (project.spent, project.reserved) == (Cost(10**15 - 3), Cost(8 * 10**15 - 6))


def test_time_is_shown_in_seconds():
    assert str(Cost(1200, 10_000, 1)) == "1,200 evaluations, 10 CPU-seconds and 0.001 GPU-seconds"
