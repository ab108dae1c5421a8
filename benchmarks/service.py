"""What the service costs on top of HTTP and a synced write, and whether reading slows down as campaigns pile up,
over REST and in the pages.

    python -m benchmarks.service [--seconds N] [--campaigns N]

The sides of each ratio take turns, so that other load on the machine falls on both.
"""

import argparse
import asyncio
import json
import multiprocessing
import random
import socket
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from pathlib import Path

import psutil
import redis.asyncio
import uvloop
from fastapi import FastAPI

from benchmarks.common import FEVER, Targets
from reproof.api.listener import answer, listening
from reproof.cluster.access import DEFAULT_PROJECT
from reproof.cluster.jobs import SearchJob, Tree, to_ledger
from reproof.cluster.ledger import Ledger, Submission
from reproof.cluster.redis_server import embedded_redis, redis_program
from reproof.core.documents import read_document
from reproof.core.home import home
from reproof.search.contracts.loading import contract_of
from tests.servers import ADMIN_TOKEN, serving

CONNECTIONS, ROUNDS, FEW = 16, 5, 1000
CONTRACT, FILES = read_document(FEVER), {"target.py": FEVER.with_name("target.py").read_text()}
_BODY = json.dumps({"contract": CONTRACT, "source": {"files": FILES}})
_numbers = count()
_PROJECT = f"/ui/projects/{DEFAULT_PROJECT}"
PAGES = {
    "dashboard": ("", ""),
    "history": ("/campaigns", ""),
    "history by a rare label": ("/campaigns?q=age%3Dold", "?label=age=old"),
    "history by a rare word": ("/campaigns?q=early", "?search=early"),
    "history by state, kind and word": (
        "/campaigns?state=queued&kind=search&q=fever",
        "?state=queued&kind=search&search=fever",
    ),
}
"""Each list page, and the query that gives the same campaigns over REST."""


@dataclass(frozen=True)
class Endpoint:
    port: int
    process: psutil.Process


def request(method: str, path: str, body: str = "", headers: str = "") -> bytes:
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {ADMIN_TOKEN}\r\n{headers}"
    return f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()


def submission(path: str) -> bytes:
    number = next(_numbers)
    return request("POST", path, f'{_BODY[:-1]}, "seed": {number}}}', f"Idempotency-Key: key-{number}\r\n")


def load(endpoint: Endpoint, make: Callable[[], bytes], seconds: float, connections: int) -> tuple[float, float]:
    """Requests a second, and the server's CPU milliseconds for each."""

    async def connection(deadline: float) -> int:
        reader, writer = await asyncio.open_connection("127.0.0.1", endpoint.port)
        done = 0
        while time.monotonic() < deadline:
            writer.write(make())
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(head.partition(b"content-length: ")[2].partition(b"\r")[0]))
            if not head.startswith((b"HTTP/1.1 200", b"HTTP/1.1 201")):
                raise RuntimeError(head + body)
            done += 1
        writer.close()
        return done

    async def together() -> int:
        return sum(await asyncio.gather(*(connection(began + seconds) for _ in range(connections))))

    cpu, began = sum(endpoint.process.cpu_times()[:2]), time.monotonic()
    done = uvloop.run(together())
    return done / (time.monotonic() - began), 1000 * (sum(endpoint.process.cpu_times()[:2]) - cpu) / done


def in_turns(
    sides: dict[str, tuple[Endpoint, Callable[[], bytes]]], seconds: float, connections: int
) -> dict[str, tuple[float, float]]:
    """Each side's medians, after a round to warm up."""
    rounds = [
        {name: load(endpoint, make, seconds / ROUNDS, connections) for name, (endpoint, make) in sides.items()}
        for _ in range(ROUNDS + 1)
    ][1:]
    return {
        name: (statistics.median(each[name][0] for each in rounds), statistics.median(each[name][1] for each in rounds))
        for name in sides
    }


def _serve_empty_routes(listener: socket.socket, url: str) -> None:
    app, blocking, awaited = FastAPI(), redis.Redis.from_url(url), redis.asyncio.Redis.from_url(url)

    @app.post("/async")
    async def write_async() -> None:
        await awaited.set(f"baseline:{next(_numbers)}", 1)

    @app.post("/thread")
    def write_in_thread() -> None:
        blocking.set(f"baseline:{next(_numbers)}", 1)

    answer(app, listener, threading.Event())


@contextmanager
def empty_routes(url: str) -> Iterator[Endpoint]:
    with listening("127.0.0.1", 0) as listener:
        process = multiprocessing.get_context("spawn").Process(target=_serve_empty_routes, args=(listener, url))
        process.start()
        try:
            yield Endpoint(listener.getsockname()[1], psutil.Process(process.pid))
        finally:
            process.kill()
            process.join()


@contextmanager
def service() -> Iterator[tuple[Endpoint, str]]:
    """The API alone, on a Redis of its own that syncs every write. The rate limit is counted, and never reached."""
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=home())))
        url = stack.enter_context(embedded_redis(folder, program=redis_program(home())))
        server = stack.enter_context(serving(folder, only="api", redis_url=url, rate_per_second=10**6))
        yield Endpoint(int(server.url.rpartition(":")[2]), psutil.Process(server.process.pid)), url


def submitting(targets: Targets, seconds: float) -> None:
    with service() as (endpoint, url), empty_routes(url) as empty:
        sides = {
            "submissions": (endpoint, lambda: submission("/v1/campaigns")),
            "empty `async def` route": (empty, lambda: submission("/async")),
            "empty `def` route": (empty, lambda: submission("/thread")),
        }
        load(empty, lambda: submission("/async"), 0.1, 1)
        figures = in_turns(sides, seconds, CONNECTIONS)
    for name, (rate, cpu) in figures.items():
        print(f"        {name}: {rate:,.0f} a second, {cpu:.2f} ms of the server's CPU each")
    ratio = figures.pop("submissions")[0] / max(rate for rate, _ in figures.values())
    targets.check(ratio >= 0.5, f"submissions run at {ratio:.2f} of the faster empty route's rate", "at least 0.5")


def fill(url: str, campaigns: int) -> list[str]:
    """Every hundredth is cancelled, and the oldest 50 have a label and a name of their own."""
    job = to_ledger(SearchJob(contract=contract_of(CONTRACT, FEVER), tree=Tree(files=FILES)))
    with Ledger(url) as ledger, ThreadPoolExecutor(CONNECTIONS) as threads:

        def add(number: int) -> str:
            labels = {"team": f"t{number % 10}", "age": "old" if number < 50 else "new"}
            jobs = [replace(job, name="early-fever") if number < 50 else job]
            made = ledger.submit(DEFAULT_PROJECT, Submission(jobs, labels)).campaign.id
            if number % 100 == 0:
                ledger.cancel(DEFAULT_PROJECT, made)
            return made

        return list(threads.map(add, range(campaigns)))


def signed_in(url: str) -> str:
    with Ledger(url) as ledger:
        return f"Cookie: reproof={ledger.open_session(ADMIN_TOKEN, 3600)[1]}\r\n"


def reading(targets: Targets, seconds: float, many: int) -> None:
    paths: dict[str, Callable[[list[str]], str]] = {
        "status": lambda ids: f"/v1/campaigns/{random.choice(ids)}",
        "listing": lambda _: "/v1/campaigns",
        "listing by state": lambda _: "/v1/campaigns?state=cancelled&limit=10",
        "listing by a rare label": lambda _: "/v1/campaigns?label=age=old",
        "listing by state and two labels": lambda _: "/v1/campaigns?state=queued&label=age=old&label=team=t1",
    }
    with service() as (small, small_url), service() as (large, large_url):
        few_ids, many_ids = fill(small_url, FEW), fill(large_url, many)
        for name, path in paths.items():
            sides = {
                "few": (small, lambda path=path: request("GET", path(few_ids))),
                "many": (large, lambda path=path: request("GET", path(many_ids))),
            }
            before, after = (1000 / rate for rate, _ in in_turns(sides, seconds / 4, 1).values())
            figure = f"{name}: {before:.2f} ms with {FEW:,} campaigns, {after:.2f} ms with {many:,}"
            targets.check(after <= 2 * before, figure, "at most twice")
        few_cookie, many_cookie = signed_in(small_url), signed_in(large_url)
        for name, (page, route) in PAGES.items():
            sides = {
                "few": (small, partial(request, "GET", _PROJECT + page, headers=few_cookie)),
                "many": (large, partial(request, "GET", _PROJECT + page, headers=many_cookie)),
                "REST": (large, partial(request, "GET", f"/v1/campaigns{route}")),
            }
            before, after, rest = (1000 / rate for rate, _ in in_turns(sides, seconds / 4, 1).values())
            figure = f"{name}: {before:.2f} ms with {FEW:,} campaigns, {after:.2f} ms with {many:,}, REST {rest:.2f} ms"
            targets.check(after <= 2 * min(before, rest), figure, "at most twice either")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10, help="for each side of the submission ratio")
    parser.add_argument("--campaigns", type=int, default=100_000, help="0 leaves reading out")
    options, targets = parser.parse_args(), Targets()
    home().mkdir(parents=True, exist_ok=True)
    submitting(targets, options.seconds)
    if options.campaigns:
        reading(targets, options.seconds, options.campaigns)
    targets.exit()


if __name__ == "__main__":
    main()
