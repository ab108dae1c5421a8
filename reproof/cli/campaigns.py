"""The commands about campaigns: on the server at REPROOF_URL, or else those that ran on this machine."""

from itertools import islice
from typing import Annotated

import typer

from reproof.cli.options import Contracts, Evaluations, Exhaust, Json, Seconds, Seed, Strategy, Workers, pairs
from reproof.cli.places import in_history, on_server
from reproof.core.errors import InputError

app = typer.Typer()
Id = Annotated[str, typer.Argument(metavar="CAMPAIGN", help="Its id, as `reproof list` shows it.")]
Labels = Annotated[list[str] | None, typer.Option("--label", metavar="NAME=VALUE", help="May be given several times.")]


@app.command()
def submit(
    contracts: Contracts,
    seed: Seed = 0,
    strategy: Strategy = "mixed",
    evaluations: Evaluations = None,
    seconds: Seconds = None,
    workers: Workers = None,
    exhaust: Exhaust = False,
    label: Labels = None,
    priority: Annotated[int, typer.Option(help="Within the project, higher goes first.")] = 0,
    cap_evaluations: Annotated[int | None, typer.Option(help="The campaign pauses at this many.")] = None,
    cap_cpu_seconds: Annotated[float | None, typer.Option(help="Likewise.")] = None,
    cap_gpu_seconds: Annotated[float | None, typer.Option(help="Likewise.")] = None,
    key: Annotated[str | None, typer.Option(help="Submitting again with the same key gives the same campaign.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what it would cost, and submit nothing.")] = False,
    as_json: Json = False,
) -> None:
    """Send searches or plans to the server as one campaign, print its id, and do not wait."""
    from reproof.api import wording
    from reproof.api.client import Options
    from reproof.api.models import Limit
    from reproof.core.documents import validate

    cap = {"evaluations": cap_evaluations, "cpu_seconds": cap_cpu_seconds, "gpu_seconds": cap_gpu_seconds}
    options = Options(seed=seed, strategy=strategy, evaluations=evaluations, seconds=seconds, workers=workers)
    labels = dict(pairs("--label", label))
    options |= Options(exhaust=exhaust, labels=labels, priority=priority, cap=validate(Limit, cap, "cap"))
    with on_server(as_json) as (terminal, client):
        if dry_run:
            terminal.record(client.quote(contracts, **options), wording.quote_block)
            return
        terminal.record(campaign := client.submit(contracts, idempotency_key=key, **options), lambda each: each.id)
        terminal.notice(wording.hindrance(campaign))


@app.command()
def status(
    campaign: Id,
    jobs: Annotated[bool, typer.Option("--jobs", help="Show each job instead; with --json, its result too.")] = False,
    as_json: Json = False,
) -> None:
    """Show a campaign's state, verdicts and spending."""
    from reproof.api import wording

    with in_history(as_json) as (terminal, history):
        if jobs:
            for job in history.jobs(campaign):
                terminal.record(job, wording.job_line)
        else:
            terminal.record(history.status(campaign), wording.campaign_block)


@app.command("list")
def list_campaigns(
    state: Annotated[str | None, typer.Option(help="Such as running, paused, done or failed.")] = None,
    label: Labels = None,
    limit: Annotated[int, typer.Option(min=1, max=10**9, help="The most to show.")] = 20,
    as_json: Json = False,
) -> None:
    """List campaigns, newest first."""
    from reproof.api import wording
    from reproof.api.models import CampaignState
    from reproof.core.documents import suggest

    if state is not None and state not in set(CampaignState):
        raise InputError(f"--state: there is no state {state!r}; {suggest(state, (s.value for s in CampaignState))}")
    with in_history(as_json) as (terminal, history):
        found = history.campaigns(state=CampaignState(state) if state else None, labels=dict(pairs("--label", label)))
        for campaign in islice(found, limit):
            terminal.record(campaign, wording.campaign_line)
        if next(found, None):
            terminal.notice(f"These are the newest {limit:,}; raise --limit for more.")


@app.command()
def watch(campaign: Id, as_json: Json = False) -> None:
    """Follow a campaign until it ends. Ctrl-C leaves it running.

    Exits as `run` would: 0 for no_witness, 1 for witness or break, 3 for anything else.
    """
    from reproof.api import wording

    with in_history(as_json) as (terminal, history):
        for event in history.events(campaign):
            terminal.event(event)
            if event.type == "campaign" and (now := history.status(campaign)).state == event.state:
                terminal.notice(wording.hindrance(now))
        ended = history.status(campaign)
        if not as_json:
            terminal.say(wording.campaign_block(ended))
    raise typer.Exit(wording.exit_status(ended))


@app.command()
def cancel(campaign: Id, as_json: Json = False) -> None:
    """Stop a campaign. Jobs that have ended keep their results."""
    from reproof.api import wording

    with in_history(as_json) as (terminal, history):
        terminal.record(history.cancel(campaign), wording.campaign_block)


@app.command()
def retry(campaign: Id, as_json: Json = False) -> None:
    """Run a campaign's failed jobs again on the server."""
    from reproof.api import wording

    with on_server(as_json) as (terminal, client):
        terminal.record(client.retry(campaign), wording.campaign_block)


@app.command("top-up")
def top_up(
    campaign: Id, evaluations: int = 0, cpu_seconds: float = 0, gpu_seconds: float = 0, as_json: Json = False
) -> None:
    """Add to a campaign's cap on the server, which resumes it if it was paused."""
    from reproof.api import wording
    from reproof.api.models import Amount
    from reproof.core.documents import validate

    amount = {"evaluations": evaluations, "cpu_seconds": cpu_seconds, "gpu_seconds": gpu_seconds}
    if not any(amount.values()):
        raise InputError("there is nothing to add; give --evaluations, --cpu-seconds or --gpu-seconds")
    with on_server(as_json) as (terminal, client):
        terminal.record(client.top_up(campaign, validate(Amount, amount, "options")), wording.campaign_block)
