"""A lasting Ray node, as quiet as the private one. It ends when Ray does, for its supervisor to start it again."""

import logging
import os
import socket
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from reproof.cluster.startup import private_folder, quietly_started, variables
from reproof.core.errors import InputError, StageError
from reproof.core.keys import withhold_keys

_SHORTEST_TOKEN = 16
# Only source files and batches pass through it. Ray's own choice is a third of the machine's memory.
_OBJECT_STORE_BYTES = 512 << 20
# A dispatcher whose Ray is gone can still save its jobs, but may then wait on Ray for ever.
_GRACE_SECONDS = 5
_log = logging.getLogger("reproof")


@dataclass(frozen=True)
class Node:
    host: str
    """The address by which the other nodes reach it. Given that, Ray never probes the network to find one."""
    port: int = 0
    cpus: int = 0
    gpus: int = 0
    gpu_type: str | None = None


def run_head(node: Node, head_port: int) -> int:
    """Run until a signal comes, or until one of Ray's processes ends, which raises."""
    with suppress(KeyboardInterrupt), _started(node, _token(), gcs_server_port=head_port) as ray_node:
        return _watch(ray_node, None)
    return 0


def run_worker(node: Node, head: str, command: Sequence[str] = ()) -> int:
    """As `run_head`, once the head at HOST:PORT answers. With a command, this ends when that does, with its status."""
    token = _token()
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        _wait_for(head)
        ray_node = stack.enter_context(_started(node, token, gcs_address=head))
        return _watch(ray_node, stack.enter_context(_running(command, head)) if command else None)
    return 0


def _token() -> str:
    if len(token := os.environ.get("RAY_AUTH_TOKEN", "").strip()) < _SHORTEST_TOKEN:
        raise InputError(
            f"RAY_AUTH_TOKEN: a node needs a token of at least {_SHORTEST_TOKEN} characters; "
            "give every node the same one, such as the output of `openssl rand -hex 32`"
        )
    return token


def _wait_for(head: str) -> None:
    try:
        host, port = (parts := urlsplit(f"//{head}")).hostname, parts.port
    except ValueError:
        host = port = None
    if not (host and port):
        raise InputError(f"--head: {head!r} is not an address; write HOST:PORT, such as ray-head:6379")
    told = False
    while True:
        try:
            return socket.create_connection((host, port), timeout=2).close()
        except OSError as error:
            if not told:
                _log.warning("Waiting for the Ray head at %s: %s", head, error)
            told = True
            time.sleep(0.5)


@contextmanager
def _started(node: Node, token: str, **role: Any) -> Iterator[Any]:
    with private_folder(token) as (folder, own):
        import ray._private.node
        from ray._private.parameter import RayParams
        from ray.exceptions import AuthenticationError

        options: dict[str, Any] = {
            "node_ip_address": node.host,
            "node_name": node.host,
            "node_manager_port": node.port,
            "num_cpus": node.cpus,
            "num_gpus": node.gpus,
            # Ray matches a task's `accelerator_type` against the first, and its `label_selector` against the second.
            "resources": {f"accelerator_type:{node.gpu_type}": 1} if node.gpu_type else {},
            "labels": {"ray.io/accelerator-type": node.gpu_type} if node.gpu_type else {},
            "object_store_memory": _OBJECT_STORE_BYTES,
            "include_dashboard": False,
            "dashboard_agent_listen_port": 0,
            "temp_dir": str(folder),
        }
        try:
            with variables(own), quietly_started(folder):
                parameters = RayParams(**options, **role)
                started = ray._private.node.Node(parameters, head="gcs_address" not in role, shutdown_at_exit=False)
        except AuthenticationError:
            raise StageError("start", "the head refuses this node's RAY_AUTH_TOKEN; give it the head's") from None
        except Exception as error:  # Ray raises the base class too.
            raise StageError("start", f"the Ray node did not start: {error}") from None
        try:
            print(f"Ray node at {node.host} is up; its head is {started.address}", flush=True)
            yield started
        finally:
            started.kill_all_processes(check_alive=False, allow_graceful=True)


@contextmanager
def _running(command: Sequence[str], head: str) -> Iterator[subprocess.Popen[bytes]]:
    try:
        process = subprocess.Popen(command, env=os.environ | withhold_keys() | {"REPROOF_RAY_ADDRESS": head})
    except OSError as error:
        raise InputError(f"the command {command[0]!r} cannot be run: {error.strerror}") from None
    grace: float | None = _GRACE_SECONDS
    try:
        yield process
    except KeyboardInterrupt:
        grace = None
        raise
    finally:
        process.terminate()
        try:
            with suppress(subprocess.TimeoutExpired):
                process.wait(grace)
        finally:
            process.kill()


def _watch(ray_node: Any, command: subprocess.Popen[bytes] | None) -> int:
    """A raylet ends by itself after a minute without its head. That wait is cut short once there is a new one."""
    from ray.exceptions import AuthenticationError, RayError

    while not (dead := ray_node.dead_processes()):
        if command and (status := command.poll()) is not None:
            return status if status >= 0 else 128 - status
        try:
            ray_node.get_gcs_client().internal_kv_exists(b"", namespace=None, timeout=2)
        except AuthenticationError:  # Every call names its cluster, and a new head refuses the old one's.
            raise StageError("ray", "the head was replaced; start this node again") from None
        except RayError:
            pass
        time.sleep(0.5)
    name, process = dead[0]
    raise StageError(
        "ray", f"Ray's {name} ended with status {process.returncode}, as it does when the head is lost; start it again"
    )
