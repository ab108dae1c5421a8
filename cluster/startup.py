"""Start a private Ray that listens on loopback alone, contacts nothing, and leaves nothing behind; or join one."""

import logging
import os
import re
import secrets
import signal
import site
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from reproof.cluster import worker_logs
from reproof.cluster.janitor import swept
from reproof.core.errors import StageError
from reproof.core.home import home
from reproof.core.scratch import scratch_folder

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this is what keeps Ray on loopback.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Work that only a dashboard would show.
_LEAN = {
    "RAY_task_events_report_interval_ms": "0",
    "RAY_enable_metrics_collection": "0",
    "RAY_enable_timeline": "0",
    "RAY_event_stats": "0",
}
# By default each log may grow to six files of 512 MiB.
_SHORT_LOGS = {"RAY_ROTATION_MAX_BYTES": str(16 << 20), "RAY_ROTATION_BACKUP_COUNT": "1"}
# A lane's state is often above the 100 KB from which Ray would use its object store, at several times the cost.
_DIRECT = {"RAY_max_direct_call_object_size": str(2 << 20)}
# Ray's sockets lie some 70 characters below its folder, and a socket's path may have 103. Ray takes it for ASCII.
_USABLE_TEMP = re.compile(r"[!-~]{,16}")


@contextmanager
def variables(values: Mapping[str, str]) -> Iterator[None]:
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value


@contextmanager
def private_folder(token: str | None = None) -> Iterator[tuple[Path, dict[str, str]]]:
    """The folder that Ray must be started in and keeps its files in, and the variables for its own processes."""
    parent = temp if _USABLE_TEMP.fullmatch(temp := os.path.realpath(tempfile.gettempdir())) else "/tmp"
    with scratch_folder() as scratch, ExitStack() as afterwards:
        folder = Path(tempfile.mkdtemp(prefix="rp", dir=parent)).resolve()
        afterwards.enter_context(swept(str(folder), str(scratch)))
        afterwards.enter_context(worker_logs.removed_as_they_end(folder))
        # Without this file in its home, a head node asks cloud metadata addresses where it is running.
        (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        (folder / "token").write_text(token or secrets.token_hex(32))
        own = {
            "HOME": str(folder),
            "TMPDIR": str(scratch),
            "REPROOF_HOME": str(home()),
            "PYTHONUSERBASE": site.getuserbase(),
        }
        # The holders' clients look for these in the home folder, which is about to change.
        for name, path in (("KUBECONFIG", Path.home() / ".kube/config"), ("DOCKER_CONFIG", Path.home() / ".docker")):
            if name not in os.environ and os.path.exists(path):
                own[name] = str(path)
        with variables({**QUIET, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(folder / "token")}):
            _reload_ray_settings(afterwards)
            # At Ray's usual low priority, any other busy program would starve a target into its time limit.
            yield folder, {**own, **_LEAN, **_SHORT_LOGS, **_DIRECT, "RAY_worker_niceness": "0"}


def _reload_ray_settings(afterwards: ExitStack) -> None:
    """Ray reads these once. This process may have started it before, and may start another with its own token."""
    from ray._private import ray_constants
    from ray._private.authentication_test_utils import reset_auth_token_state

    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = ray_constants.ENABLE_RAY_CLUSTER = False
    reset_auth_token_state()
    afterwards.callback(reset_auth_token_state)


def _without_services() -> AbstractContextManager[object]:
    """Leave out the autoscaler, the dashboard's server and the log relay, for which `ray.init` has no switch.

    A private Ray uses none of them. They are more than half of its start-up, and the server is what reports usage.
    """
    from unittest import mock

    from ray._private.node import Node

    nothing = mock.Mock()
    return mock.patch.multiple(Node, start_monitor=nothing, start_api_server=nothing, start_log_monitor=nothing)


@contextmanager
def _started_in(folder: Path) -> Iterator[None]:
    """Ray's processes work in the folder. This one does not go there, since its other threads use relative paths."""
    from unittest import mock

    from ray._private import services, utils

    start: Any = services.ConsolePopen
    # A signal to this process's group must not reach them: a driver that loses its raylet exits at once, with status 1.
    own = {"cwd": folder, "process_group": 0}
    with ExitStack() as patches:
        patches.enter_context(
            mock.patch.object(services, "ConsolePopen", lambda *given, **named: start(*given, **named | own))
        )
        if threading.current_thread() is not threading.main_thread():
            # Linux would kill them when this thread ends, not when the process does. The janitor sees to the latter.
            patches.enter_context(mock.patch.object(utils, "set_kill_on_parent_death_linux", lambda: None))
        yield


@contextmanager
def quietly_started(folder: Path) -> Iterator[None]:
    """Any Ray node of Reproof's is started within this block, and within that of `private_folder`."""
    with _started_in(folder), _without_services():
        yield


@contextmanager
def _handling(number: signal.Signals, handler: Any = None) -> Iterator[None]:
    """Whatever handles the signal within the block, the present handler is back after it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    before = signal.signal(number, handler) if handler else signal.getsignal(number)
    try:
        yield
    finally:
        signal.signal(number, before)


def _notices_on_stderr() -> AbstractContextManager[object]:
    """Ray announces a lost worker or node on standard output, which is for results alone."""
    from unittest import mock

    from ray._private import worker

    show = worker.print_to_stdstream
    return mock.patch.object(worker, "print_to_stdstream", lambda data, **how: show(data | {"is_err": True}, **how))


def _connect(stack: ExitStack, failure: str, **options: Any) -> None:
    import ray

    def disconnect() -> None:
        # A second Ctrl-C must not leave half of Ray running.
        with _handling(signal.SIGINT, signal.SIG_IGN), _handling(signal.SIGTERM):
            ray.shutdown()

    # A job that is stopped leaves its calls unanswered on purpose, and Ray would log the failure of each.
    stack.enter_context(variables({"RAY_IGNORE_UNHANDLED_ERRORS": "1"}))
    stack.enter_context(_notices_on_stderr())
    stack.callback(disconnect)
    with _handling(signal.SIGTERM):
        try:
            ray.init(log_to_driver=False, logging_level=logging.ERROR, **options)
        except Exception as error:  # A node that is too slow to start raises a bare one.
            raise StageError("start", f"{failure}: {error}") from None


@contextmanager
def embedded_ray(cpus: int) -> Iterator[None]:
    with private_folder() as (folder, own), ExitStack() as stack:
        from ray.job_config import JobConfig

        with variables(own), quietly_started(folder):
            _connect(
                stack,
                "Ray did not start",
                address="local",
                num_cpus=cpus,
                include_dashboard=False,
                object_store_memory=1 << 30,
                _temp_dir=str(folder),
                # Any other job has the working folder on its workers' import path, where a user's numpy.py does harm.
                job_config=JobConfig(_client_job=True),
            )
        yield


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    """Every node must have Reproof installed. Ray's own variables say how to authenticate."""
    with variables({"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}), ExitStack() as stack:
        _connect(stack, f"Ray at {address} cannot be joined", address=address)
        yield
