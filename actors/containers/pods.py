"""Pods on a Kubernetes cluster. Run as a script, it deletes the pod that it is given."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import kubernetes.config
from kubernetes.client import ApiClient, AuthorizationV1Api, Configuration, CoreV1Api
from kubernetes.client.exceptions import ApiException
from kubernetes.stream import stream
from urllib3.exceptions import HTTPError
from websocket import ABNF, WebSocketException

from reproof.actors.containers.engines import LABEL, Box, Order, Part, new_name
from reproof.actors.containers.manifests import manifest
from reproof.actors.containers.settings import PodSettings, read
from reproof.actors.containers.wires import SILENCE_SECONDS, Wire, shared
from reproof.actors.sandboxes.limits import TOOK_THE_DISK, mebibytes
from reproof.core.errors import LimitError, Outage, StageError
from reproof.core.locks import ContainerImage

_OWN_NAMESPACE = Path("/var/run/secrets/kubernetes.io/serviceaccount/namespace")
_RIGHTS = {"": ("create", "get", "list", "delete"), "exec": ("create", "get")}
_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName")
_CALL_SECONDS = 30
# How long a pod's status may take to say why it ended. Arbitrary.
_STATUS_SECONDS = 10
# Ray kills an actor's children with it, so this shell leaves its work to a grandchild in a session of its own.
_UNDERTAKER = 'exec 3<&0; (read _ <&3 || exec "$@") &'

Json = dict[str, Any]


@contextmanager
def _reported() -> Iterator[None]:
    try:
        yield
    except ApiException as error:
        message = str(error.reason)
        with suppress(TypeError, ValueError, KeyError):
            message = json.loads(error.body or "")["message"]
        if error.status in (400, 403, 404, 422) and "exceeded quota" not in message:
            raise StageError("start", f"Kubernetes refused: {message}") from None
        raise Outage("place", f"Kubernetes did not take the request: {message}") from None
    except (HTTPError, OSError) as error:
        raise Outage("place", f"Kubernetes does not answer ({error})") from None


def _call(method: Callable[..., Any], *arguments: object, **options: object) -> Json:
    """The answer as it came, since the client's own objects cost more to build than the call."""
    answer = method(*arguments, **options, _preload_content=False, _request_timeout=_CALL_SECONDS)
    if answer.status >= 400:
        error = ApiException(answer.status, answer.reason)
        error.body = answer.data
        raise error
    return dict(json.loads(answer.data))


class PodEngine:
    name = "pod"
    cuts_network = bakes = False

    def __init__(self) -> None:
        self.settings, self.configuration = read(PodSettings), Configuration()
        config: Any = kubernetes.config  # It has no annotations.
        try:
            if "KUBERNETES_SERVICE_HOST" in os.environ and "KUBECONFIG" not in os.environ:
                config.load_incluster_config(self.configuration)
                own = _OWN_NAMESPACE.read_text()
            else:
                path = os.environ.get("KUBECONFIG")
                config.load_kube_config(path, client_configuration=self.configuration)
                own = config.list_kube_config_contexts(path)[1]["context"].get("namespace", "default")
        except (config.ConfigException, OSError) as error:
            raise StageError(
                "start",
                f"no Kubernetes cluster is set up ({error}); set KUBECONFIG, or mount a service account's token",
            ) from None
        self.namespace: str = self.settings.namespace or own
        self.api = CoreV1Api(ApiClient(self.configuration))
        self._swept = float("-inf")

    def check(self) -> None:
        ask = AuthorizationV1Api(self.api.api_client).create_self_subject_access_review
        for part, verbs in _RIGHTS.items():
            for verb in verbs:
                right = {"namespace": self.namespace, "verb": verb, "resource": "pods", "subresource": part}
                with _reported():
                    allowed = _call(ask, {"spec": {"resourceAttributes": right}})["status"]["allowed"]
                if not allowed:
                    resource = f"pods/{part}".rstrip("/")
                    raise StageError("start", f"this account may not {verb} {resource} in {self.namespace}; grant that")

    def known(self, reference: str, check: Callable[[], None]) -> str:
        return ""

    def start(self, order: Order) -> Box:
        name = new_name(order.role)
        wanted, pod = manifest(name, order, self.settings), _Pod(self, name, order)
        try:
            with _reported():
                self.sweep()
                _call(self.api.create_namespaced_pod, self.namespace, wanted)
                pod.wait()
        except BaseException:
            pod.remove()
            raise
        return pod

    def delete(self, name: str) -> None:
        # What cannot be deleted now ends by itself, and is swept later.
        with suppress(ApiException, HTTPError, OSError):
            _call(self.api.delete_namespaced_pod, name, self.namespace)

    def sweep(self) -> None:
        """Delete the pods whose holder was lost with its node: those that have ended, or will never be used."""
        if time.monotonic() < self._swept + SILENCE_SECONDS:
            return
        self._swept = time.monotonic()
        selectors = {"label_selector": "=".join(LABEL), "field_selector": "status.phase!=Running"}
        for pod in _call(self.api.list_namespaced_pod, self.namespace, **selectors)["items"]:
            age = datetime.now(UTC) - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
            is_stale = age.total_seconds() > self.settings.start_seconds + SILENCE_SECONDS
            if is_stale or pod["status"]["phase"] == "Succeeded":
                self.delete(pod["metadata"]["name"])


class _Pod:
    def __init__(self, engine: PodEngine, name: str, order: Order) -> None:
        self._engine, self._name, self._order = engine, name, order
        self._image_id = ""
        # It deletes the pod if this process ends without a word.
        command = ["/bin/sh", "-c", _UNDERTAKER, "-", sys.executable, "-P", "-m", __name__, name]
        quiet = subprocess.DEVNULL
        shell = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True)
        shell.wait()
        assert shell.stdin
        self._undertaker = shell.stdin

    def _status(self) -> Json | None:
        """None once it is deleted."""
        try:
            pod = _call(self._engine.api.read_namespaced_pod, self._name, self._engine.namespace)
        except ApiException as error:
            if error.status == 404:
                return None
            raise
        return None if "deletionTimestamp" in pod["metadata"] else dict(pod["status"])

    def wait(self) -> None:
        seconds, began = self._engine.settings.start_seconds, time.monotonic()
        while True:
            self._order.check()
            if failure := self._failure(status := self._status()):
                raise failure
            assert status
            containers = status.get("containerStatuses", [])
            if ended := next(filter(None, (each["state"].get("terminated") for each in containers)), None):
                why = ended.get("message") or ended.get("reason")
                raise StageError("start", f"{self._order.image} did not start ({why}); it needs `python3` on its PATH")
            if containers and all("running" in each["state"] for each in containers):
                self._image_id = containers[0]["imageID"]
                return
            if (waited := time.monotonic() - began) > seconds:
                raise Outage("place", f"the pod did not start in {seconds:g} s: {_delay(status)}")
            time.sleep(min(0.1 + waited / 20, 2))

    def _failure(self, status: Json | None) -> StageError | None:
        if status is None:
            return Outage("place", "the pod was evicted or deleted, as happens when its node is drained or lost")
        if status["phase"] == "Failed" and "reason" in status:
            message = status.get("message", "").strip()
            if status["reason"] == "Evicted" and "exceeds the limit" in message:
                return LimitError("place", f"the pod was evicted, because {TOOK_THE_DISK}: {message}")
            verb = "was evicted" if status["reason"] == "Evicted" else f"failed ({status['reason']})"
            return Outage("place", f"the pod {verb}: {message}")
        for container in status.get("containerStatuses", []):
            if container["state"].get("terminated", {}).get("reason") == "OOMKilled":
                return LimitError("place", f"it used more than {mebibytes(self._order.limits.memory)} of memory")
            if (waiting := container["state"].get("waiting", {})).get("reason") in _PULL_FAILURES:
                return StageError(
                    "start",
                    f"{self._order.image} could not be pulled ({waiting.get('message', waiting['reason'])}); "
                    "check its name, or set REPROOF_POD_PULL_SECRETS",
                )
        return None

    def image(self) -> ContainerImage:
        return ContainerImage.of(self._order.image, self._image_id, [self._image_id])

    def connect(self, part: Part, command: Sequence[str]) -> Wire:
        # Not `attach`, whose output also goes into the node's logs. `stream` changes the client that it is given.
        method = CoreV1Api(ApiClient(self._engine.configuration)).connect_get_namespaced_pod_exec
        options = {"container": part, "command": list(command), "stdin": True, "stdout": True, "stderr": True}
        with _reported():
            websocket = stream(method, self._name, self._engine.namespace, **options, _preload_content=False).sock
        connection = websocket.sock = shared(websocket.sock)

        def receive() -> tuple[int, bytes]:
            with suppress(WebSocketException):
                kind, data = websocket.recv_data()
                if kind != ABNF.OPCODE_CLOSE:
                    return data[0] if data else 0, data[1:]
            raise EOFError

        def write(data: bytes) -> None:
            try:
                websocket.send_binary(b"\0" + data)
            except WebSocketException as error:
                raise BrokenPipeError(str(error)) from None

        return Wire(connection, receive, write)

    def cause(self) -> StageError | None:
        deadline = time.monotonic() + _STATUS_SECONDS
        with suppress(ApiException, HTTPError, OSError):
            while time.monotonic() < deadline:
                status = self._status()
                if (failure := self._failure(status)) or (status and status["phase"] != "Running"):
                    return failure
                time.sleep(0.2)
        return None

    def remove(self) -> None:
        if not self._undertaker.closed:
            self._engine.delete(self._name)
            with suppress(BrokenPipeError), self._undertaker:
                self._undertaker.write(b"\n")


def _delay(status: Json) -> str:
    for condition in status.get("conditions", []):
        if condition["type"] == "PodScheduled" and condition["status"] == "False":
            return f"no node can take it ({condition.get('message', '').strip()}); lower `resources`, or add a node"
    waiting = [each["state"].get("waiting", {}) for each in status.get("containerStatuses", [])]
    reason = next((each.get("message") or each.get("reason") for each in waiting if each), "no node has reported on it")
    return f"{reason}; if the image is large, raise REPROOF_POD_START_SECONDS"


if __name__ == "__main__":
    PodEngine().delete(sys.argv[1])
