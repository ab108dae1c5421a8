"""Start a private Ray that listens on loopback alone, contacts nothing, and leaves nothing behind; or join one."""

import logging
import os
import secrets
import signal
import site
import tempfile
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, chdir, contextmanager
from pathlib import Path

from reproof.core.errors import StageError
from reproof.core.home import home

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # On every system, this is what keeps Ray on loopback.
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
}
# Work that only a dashboard would show.
_LEAN = {"RAY_task_events_report_interval_ms": "0", "RAY_enable_metrics_collection": "0", "RAY_enable_timeline": "0"}
# Ray's sockets lie some 70 characters below its folder, and a socket's path may have 103.
_LONGEST_TEMP = 16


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
def private_folder() -> Iterator[tuple[Path, dict[str, str]]]:
    """A folder for Ray's files, and the variables that Ray's own processes must be started with."""
    parent = tempfile.gettempdir() if len(tempfile.gettempdir()) <= _LONGEST_TEMP else "/tmp"
    with tempfile.TemporaryDirectory(prefix="rp", dir=parent, ignore_cleanup_errors=True) as name:
        folder = Path(name)
        # Without this file in its home, a head node asks cloud metadata addresses where it is running.
        (folder / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        with tempfile.TemporaryDirectory(prefix="reproof-", ignore_cleanup_errors=True) as scratch:
            own = {"HOME": name, "TMPDIR": scratch, "REPROOF_HOME": str(home()), "PYTHONUSERBASE": site.getuserbase()}
            yield folder, own | _LEAN


def _reload_ray_settings() -> None:
    """Ray reads these once, and this process may have imported or started it before."""
    from ray._private import ray_constants
    from ray._private.authentication_test_utils import reset_auth_token_state

    ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV = False
    reset_auth_token_state()


@contextmanager
def _connection() -> Iterator[None]:
    import ray

    main = threading.current_thread() is threading.main_thread()
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        yield
    finally:
        # A second Ctrl-C must not leave half of Ray running.
        on_interrupt = signal.signal(signal.SIGINT, signal.SIG_IGN) if main else None
        try:
            ray.shutdown()
        finally:
            if main:
                signal.signal(signal.SIGINT, on_interrupt)
                signal.signal(signal.SIGTERM, on_terminate)


@contextmanager
def embedded_ray(cpus: int) -> Iterator[None]:
    with ExitStack() as stack:
        folder, own = stack.enter_context(private_folder())
        (folder / "token").write_text(secrets.token_hex(32))
        stack.enter_context(
            variables({**QUIET, "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN_PATH": str(folder / "token")})
        )
        import ray

        stack.enter_context(_connection())
        # Ray puts the working folder on its workers' import path, where a user's numpy.py would do harm.
        with variables(own), chdir(folder):
            _reload_ray_settings()
            ray._private.ray_constants.ENABLE_RAY_CLUSTER = False
            ray.init(
                address="local",
                num_cpus=cpus,
                include_dashboard=False,
                log_to_driver=False,
                logging_level=logging.ERROR,
                object_store_memory=1 << 30,
                _temp_dir=str(folder),
            )
        yield


@contextmanager
def joined_ray(address: str) -> Iterator[None]:
    """Every node must have Reproof installed. Ray's own variables say how to authenticate."""
    with variables({"RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}):
        import ray

        with _connection():
            try:
                ray.init(address=address, log_to_driver=False, logging_level=logging.ERROR)
            except (ConnectionError, ValueError, ray.exceptions.RayError) as error:
                raise StageError("start", f"Ray at {address} cannot be joined: {error}") from None
            yield
