"""Schemathesis against the real server, which has no dispatcher and may fetch from the tests' own git server alone."""

import json
import os
import subprocess
import sys

from tests.submitting import submit


def test_no_generated_request_gets_a_5xx_or_an_answer_that_the_description_lacks(api, tmp_path):
    secret = api.ledger.create_token(None, "admin")[1]
    api.ledger.create_project("fuzzed")
    with api.server.client(secret) as client:
        client.params = {"project": "fuzzed"}
        campaign = submit(client)["id"]
        client.post(f"/v1/campaigns/{campaign}/cancel")
    # With a campaign that exists, requests get past the 404. It has ended, so none of them waits.
    (tmp_path / "schemathesis.toml").write_text(
        f'[parameters]\n"path.id" = "{campaign}"\n"path.name" = "fuzzed"\n"query.project" = "fuzzed"\n'
        '[[operations]]\ninclude-operation-id = "submit"\nparameters = { "query.wait" = 0 }\n'
    )
    options = {
        "header": f"Authorization: Bearer {secret}",
        "checks": "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance",
        "phases": os.environ.get("FUZZ_PHASES", "fuzzing"),
        "max-examples": os.environ.get("FUZZ_EXAMPLES", 8),
        "seed": 1,
        "suppress-health-check": "all",
        "generation-database": "none",
    }
    run = subprocess.run(
        [sys.executable, "-m", "schemathesis.cli", "run", f"{api.server.url}/openapi.json"]
        + [f"--{name}={value}" for name, value in options.items()],
        cwd=tmp_path,
        env=os.environ | {"NO_PROXY": "*", "no_proxy": "*"},
        capture_output=True,
        text=True,
    )
    for each in api.ledger.campaigns("fuzzed", limit=1000).items:
        api.ledger.cancel("fuzzed", each.id)
    operations = sum(map(len, json.loads(api.admin.get("/openapi.json").text)["paths"].values()))
    assert run.returncode == 0 and f"Tested: {operations}" in run.stdout, run.stdout + run.stderr
