"""Start the parts of a server, run them until a signal comes, and leave nothing behind."""

import logging
import os
import resource
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress

from reproof.actors.tenants import isolation_problem
from reproof.api.app import create_app
from reproof.api.listener import answer, listening
from reproof.api.pages.rendering import ROOT
from reproof.api.service import Service
from reproof.cluster.access import open_for_use
from reproof.cluster.ledger import Ledger, LedgerError
from reproof.cluster.leftovers import sweep_pods_until
from reproof.cluster.metrics import observe_ledger
from reproof.cluster.redis_server import configured_redis
from reproof.cluster.settings import Settings, read_settings
from reproof.cluster.stores import open_store
from reproof.core.errors import StageError
from reproof.core.keys import withhold_keys

# Long enough for a restart of Redis. After that, a client is better served by a 503 than by silence.
_REQUEST_PATIENCE_SECONDS = 10
_OPEN_FILES = 65_536
_log = logging.getLogger("reproof")


def serve(host: str, port: int, *, api: bool = True, dispatch: bool = True, workers: int | None = None) -> None:
    """Call it on the main thread. It returns after Ctrl-C, SIGTERM or SIGHUP."""
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    settings, stop = read_settings(), threading.Event()
    for name in ("REPROOF_ADMIN_TOKEN", "REPROOF_REDIS_URL"):
        os.environ.pop(name, None)  # No process that this one starts needs them.
    withhold_keys()
    try:
        with suppress(KeyboardInterrupt), ExitStack() as stack:
            listener = stack.enter_context(listening(host, port)) if api else None
            store = open_store(settings.store_url)
            url = stack.enter_context(configured_redis(settings))
            ledger = stack.enter_context(Ledger(url, patience=_REQUEST_PATIENCE_SECONDS))
            if settings.redis_url:
                ledger.check()
            stack.enter_context(observe_ledger(ledger))
            token_file = open_for_use(ledger, settings) if api else None

            refusal = isolation_problem() if dispatch else None
            if refusal and not api:
                raise StageError("start", refusal)
            dispatching = None
            if refusal:
                _log.warning("Submissions will be refused: %s", refusal)
            elif dispatch:
                from reproof.cluster.connections import following
                from reproof.cluster.dispatcher import shared_dispatcher

                patient = stack.enter_context(Ledger(url, lease_seconds=settings.lease_seconds))
                dispatcher = stack.enter_context(shared_dispatcher(patient, store, settings.ray_address, workers))
                threads = stack.enter_context(ThreadPoolExecutor(2 + following.THREADS, "dispatcher"))
                stack.callback(stop.set)
                threads.submit(sweep_pods_until, stop)
                follower = following.Follower(ledger, store, settings)
                for _ in range(following.THREADS):
                    threads.submit(follower.run, stop)
                dispatching = threads.submit(dispatcher.run, stop)
                dispatching.add_done_callback(lambda _: stop.set())

            _set_on_signals(stop)
            if listener:
                _allow_open_files()
                app = create_app(service := Service(ledger, url, store, settings, stop, refusal))
                stack.callback(service.desk.close)
                address = f"[{host}]" if ":" in host else host
                served = f"http://{address}:{listener.getsockname()[1]}"
                print(f"Serving at {served}\nThe pages are at {served}{ROOT}/")
                print(f"The admin token is in {token_file}" if token_file else _whose_token(settings), flush=True)
                answer(app, listener, stop)
            else:
                print("Dispatching", flush=True)
            if dispatching:
                dispatching.result()
    except LedgerError as error:
        raise StageError("start", str(error)) from None


def _set_on_signals(stop: threading.Event) -> None:
    def handle(*_: object) -> None:
        if not stop.is_set():  # Otherwise this may have interrupted a call that holds the event's lock.
            stop.set()

    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, handle)


def _whose_token(settings: Settings) -> str:
    if settings.admin_token:
        return "The admin token is REPROOF_ADMIN_TOKEN"
    return "The admin token was set earlier; to replace it, set REPROOF_ADMIN_TOKEN"


def _allow_open_files() -> None:
    """Each waiting call holds one, and the usual soft limit is 1,024."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, _OPEN_FILES)), hard))
