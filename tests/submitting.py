"""Requests and archives for tests of the service."""

import io
import json
import tarfile
import zipfile

from reproof.cluster.ledger import Cost

TARGET = 'import os\n\ndef f(x):\n    return x + (os.environ["SIDE"] == "new")\n'
SOURCE = {"files": {"target.py": TARGET}}
CONTRACT = {
    "name": "shift",
    "target": "target.py:f",
    "environments": {side: {"python": "3.11", "variables": {"SIDE": side}} for side in ("old", "new")},
    "inputs": {"x": {"type": "int", "min": 0, "max": 9}},
    "budget": {"evaluations": 100, "repeats": 2},
}
JOB = {"contract": CONTRACT, "source": SOURCE}


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def tarred(files, compression="gz"):
    """A value may be a TarInfo's fields in place of a text."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=f"w:{compression}") as archive:
        for name, content in files.items():
            data, member = content.encode() if isinstance(content, str) else b"", tarfile.TarInfo(name)
            for field, value in ({"size": len(data)} if isinstance(content, str) else content).items():
                setattr(member, field, value)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def ok(response, status=200):
    assert response.status_code == status, response.text
    return response.json()


def refused(response, status, word=None):
    problem = ok(response, status)
    assert response.headers["content-type"] == "application/problem+json"
    assert problem["status"] == status and problem["detail"] and problem["type"].endswith(word or "")
    return problem


def submit(client, body=JOB, **fields):
    return ok(client.post("/v1/campaigns", json=body | fields), 201)


def post_lines(client, lines, **params):
    text = "".join(f"{line if isinstance(line, str) else json.dumps(line)}\n" for line in lines)
    return client.post("/v1/campaigns", content=text, headers={"Content-Type": "application/x-ndjson"}, params=params)


def finish(ledger, verdict="no_witness", evidence=None, **result):
    """End the next job as a dispatcher would."""
    lease = ledger.claim()
    ledger.finish(lease, verdict, json.dumps({"verdict": verdict, "bundle": None, **result}), evidence, Cost(10))
    return lease
