"""A real S3 server on loopback: conda-forge's SeaweedFS, installed once into the tests' data folder."""

import json
import socket
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

from reproof.actors.images.programs import conda_program

BUCKET = "evidence"
_PORTS = [f"{part}.port{kind}" for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")]


def free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def s3_server(home):
    """The process, and the variables with which to reach its bucket `BUCKET`.

    For its first 15 seconds, SeaweedFS holds back every write but the first.
    """
    weed = conda_program(home, "weed", "seaweedfs >=4.18,<5")
    # SeaweedFS derives further ports by adding 10,000, which must still be a port.
    ports = dict(zip(_PORTS, [port for port in free_ports(64) if port < 55_000], strict=False))
    with tempfile.TemporaryDirectory(prefix="weed") as folder, Path(folder, "log").open("w+") as log:
        keys = {"accessKey": "test-key", "secretKey": "test-secret"}
        identity = {"name": "test", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
        Path(folder, "s3.json").write_text(json.dumps({"identities": [identity]}))
        options = {
            **ports,
            "dir": folder,
            "ip": "127.0.0.1",
            "ip.bind": "127.0.0.1",
            "master.peers": "none",
            "master.telemetry": "false",
            "master.telemetry.url": "",
            "master.volumeSizeLimitMB": 1024,
            "volume.minFreeSpace": 0,
            "volume.preStopSeconds": 0,
            "filer.localSocket": f"{folder}/filer",
            "s3": "true",
            "s3.config": f"{folder}/s3.json",
            "s3.localSocket": f"{folder}/s3",
            "s3.port.iceberg": 0,
        }
        place = {"cwd": folder, "env": {"HOME": folder, "TMPDIR": folder}, "stdout": log, "stderr": log}
        flags = [f"-{name}={value}" for name, value in options.items()]
        with subprocess.Popen([weed, "-logtostderr", "server", *flags], **place) as process:
            try:
                deadline = time.monotonic() + 60
                while not _listens(ports["s3.port"]):
                    assert process.poll() is None and time.monotonic() < deadline, Path(log.name).read_text()
                    time.sleep(0.05)
                master = f"-master=127.0.0.1:{ports['master.port']}.{ports['master.port.grpc']}"
                create = f"s3.bucket.create -name {BUCKET}\n".encode()
                subprocess.run([weed, "shell", master], input=create, check=True, timeout=60, **place)
                yield (
                    process,
                    {
                        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
                        "AWS_ACCESS_KEY_ID": keys["accessKey"],
                        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
                    },
                )
            finally:
                process.kill()
                for name, port in ports.items():  # It has no option for the place of these.
                    Path(f"/tmp/seaweedfs-{name.split('.')[0]}-grpc-{port}.sock").unlink(missing_ok=True)


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
