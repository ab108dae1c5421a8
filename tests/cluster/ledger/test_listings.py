import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from reproof.cluster.ledger import Cost, NotFound, Presence
from reproof.core.errors import InputError
from tests.cluster.ledger.steps import commands_run, drain, finish, job, pages, submit


def test_campaigns_are_listed_newest_first_by_state_and_labels(lab):
    ids = [submit(lab, job(evaluations=1), labels={"two": str(n % 2), "three": f"{n % 3}: é"}) for n in range(12)]
    for campaign in ids[:7]:
        lab.cancel("lab", campaign)

    def listed(**filters):
        found = pages(lambda cursor: lab.campaigns("lab", cursor=cursor, limit=2, **filters))
        return [ids.index(campaign.id) for campaign in found]

    assert listed() == list(range(11, -1, -1))
    assert listed(state="queued") == [11, 10, 9, 8, 7]
    assert listed(labels={"three": "0: é"}) == [9, 6, 3, 0]
    assert listed(state="cancelled", labels={"two": "0", "three": "0: é"}) == [6, 0]
    assert listed(labels={"two": "2"}) == []


def test_a_cursor_is_not_shifted_by_new_campaigns(lab):
    ids = [submit(lab) for _ in range(4)]
    cursor = lab.campaigns("lab", limit=2).cursor
    submit(lab)
    page = lab.campaigns("lab", cursor=cursor, limit=2)
    assert ([campaign.id for campaign in page.items], page.cursor) == ([ids[1], ids[0]], None)
    with pytest.raises(InputError, match="cursor"):
        lab.campaigns("lab", cursor="-inf")


def test_a_page_costs_the_same_however_many_campaigns_there_are(lab, redis_url):
    def cost_after(campaigns):
        for _ in range(campaigns):
            submit(lab, project="other", labels={"team": "a"})
        return commands_run(redis_url, lambda: lab.campaigns("other", state="queued", labels={"team": "a"}, limit=5))

    assert cost_after(10) == cost_after(300)


def test_jobs_are_paged_and_filtered_with_results_and_without_specs(lab):
    campaign = submit(lab, *(job(f"job {n}", 1) for n in range(12)))
    for n in range(11):
        finish(lab, lab.claim(), verdict="no_witness" if n % 5 else "witness")

    def listed(**filters):
        return list(pages(lambda cursor: lab.jobs("lab", campaign, cursor=cursor, limit=2, **filters)))

    assert [status.index for status in listed()] == list(range(12))
    assert [status.result for status in listed(verdict="witness")] == ['"job 0"', '"job 5"', '"job 10"']
    assert [status.index for status in listed(state="queued")] == [11]
    assert (len(listed(state="done", verdict="no_witness")), listed(state="queued", verdict="witness")) == (8, [])
    status = lab.campaign("lab", campaign)
    assert (status.states, status.verdicts) == ({"done": 11, "queued": 1}, {"witness": 3, "no_witness": 8})
    assert "secret" not in repr((listed(), status))


def test_a_page_of_large_results_ends_early(lab):
    campaign = submit(lab, *[job()] * 10)
    while lease := lab.claim():
        lab.finish(lease, "witness", "1" * 2**20, None, Cost())
    page = lab.jobs("lab", campaign)
    assert (len(page.items), len(lab.jobs("lab", campaign, cursor=page.cursor).items)) == (8, 2)


def test_another_projects_campaign_is_not_found(lab):
    theirs = submit(lab, project="other")
    for campaign in (theirs, f"{theirs}:events", "", "0" * 24):
        for step in (lab.campaign, lab.jobs, lab.events, lab.charges, lab.cancel, lab.retry):
            with pytest.raises(NotFound, match="has no campaign"):
                step("lab", campaign)
    with pytest.raises(NotFound):
        lab.top_up_campaign("lab", theirs, Cost(1))
    with pytest.raises(NotFound):
        lab.job("other", theirs, 1)
    assert (lab.campaigns("lab").items, lab.campaign("other", theirs).state) == ([], "queued")


def test_a_project_owns_the_evidence_of_its_jobs_and_what_it_uploaded(lab):
    submit(lab)
    lab.finish(lab.claim(), "witness", "{}", "bundle", Cost())
    lab.own("lab", ["source"])
    assert lab.unowned("lab", ["source", "theirs", "bundle"]) == ["theirs"]
    assert (lab.owns("lab", "bundle"), lab.owns("other", "bundle")) == (True, False)


def test_events_resume_from_any_id(lab):
    campaign = submit(lab, job("a"), job("b"))
    drain(lab)
    whole = lab.events("lab", campaign)
    told = [(event.type, event.name, event.state) for event in whole.items]
    assert told == [
        ("campaign", None, "queued"),
        ("campaign", None, "running"),
        ("job", "a", "done"),
        ("job", "b", "done"),
        ("campaign", None, "done"),
    ]
    for position, event in enumerate(whole.items):
        rest = lab.events("lab", campaign, after=event.id, wait=60)
        assert (rest.items, rest.ended) == (whole.items[position + 1 :], True)
    assert not lab.events("lab", campaign, limit=4).ended


def test_only_a_jobs_latest_progress_is_kept(lab):
    campaign = submit(lab)
    lease = lab.claim()
    for n in range(50):
        lab.checkpoint(lease, None, Cost(n), str(n))
    assert [event.text for event in lab.events("lab", campaign).items if event.type == "progress"] == ["49"]
    assert lab.job("lab", campaign, 0).progress == "49"


def test_readers_block_until_there_is_news(lab):
    campaign = submit(lab)
    lease = lab.claim()
    seen = lab.campaign("lab", campaign).last_event
    assert lab.events("lab", campaign, after=seen, wait=0.02).items == []
    assert lab.wait("lab", campaign, 0.02).state == "running"
    with ThreadPoolExecutor() as pool:
        news = pool.submit(lab.events, "lab", campaign, after=seen, wait=60)
        end = pool.submit(lab.wait, "lab", campaign, 60)
        time.sleep(0.05)
        lab.note(lease, "building")
        assert [event.text for event in news.result(5).items] == ["building"]
        assert not end.done()
        finish(lab, lease)
        assert end.result(5).state == "done"


def test_campaigns_are_found_by_the_words_of_their_names_their_kind_and_their_subject(lab):
    def named(*names, kind="search", **more):
        return submit(lab, *(replace(job(evaluations=1), name=name, kind=kind) for name in names), **more)

    fever, both = named("Probe-fever"), named("tank", "fever_größe")
    replay = named("probe fever", kind="replay", subjects=["abc"])
    lab.cancel("lab", fever)

    def listed(**filters):
        return [each.id for each in pages(lambda cursor: lab.campaigns("lab", cursor=cursor, limit=1, **filters))]

    assert listed(words="FEVER") == listed(words=" - ") == [replay, both, fever]
    assert listed(words="fever, probe") == [replay, fever]
    assert listed(words="größe") == [both]
    assert listed(words="fev") == listed(words="kind:replay") == []
    assert listed(words="fever", state="cancelled") == [fever]
    assert listed(words="fever", kind="replay") == listed(subject="abc") == [replay]
    assert (lab.campaign("lab", both).name, lab.campaign("lab", both).kind) == ("tank", "search")


def test_a_dispatcher_is_listed_until_its_report_is_too_old(lab):
    here = Presence(dispatcher="a", jobs=1, searching=1, nodes=("n",), cpus=4, gpus=1, free_cpus=2, free_gpus=0.5)
    lab.report_presence(replace(here, dispatcher="gone"), 0)
    lab.report_presence(here, 60)
    assert lab.presences() == [here]
