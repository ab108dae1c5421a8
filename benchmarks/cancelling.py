"""How long after a cancel request a server's workers are free, with a target that spins for ever."""

import time

import psutil

from benchmarks.common import PLAIN, Targets
from reproof.core.home import home
from tests.servers import serving

REQUEST = {
    "source": {"files": {"t.py": "def f(x):\n    while True: pass"}},
    "contract": {
        "name": "spins",
        "target": "t.py:f",
        "environments": PLAIN,
        "inputs": {"x": {"type": "float", "min": 0, "max": 1}},
        "budget": {"call_seconds": 60},
    },
}


def main() -> None:
    times = []
    with serving(home()) as server, server.client() as client:
        for _ in range(10):
            path = f"/v1/campaigns/{client.post('/v1/campaigns', json=REQUEST).raise_for_status().json()['id']}"
            while (client.get(f"{path}/jobs").json()["items"][0]["progress"] or {}).get("stage") != "search":
                time.sleep(0.037)
            began = time.perf_counter()
            client.post(f"{path}/cancel")
            # A job ends only once its children have gone and its workers are back in the pool.
            assert client.get(path, params={"wait": 30}).json()["state"] == "cancelled"
            times.append(time.perf_counter() - began)
            children = psutil.Process(server.process.pid).children(recursive=True)
            assert not [child for child in children if child.name() == "bwrap"]
    targets = Targets()
    targets.check(max(times) <= 2, f"the slowest of {len(times)} took {max(times):.2f} s", "2 s")
    targets.exit()


if __name__ == "__main__":
    main()
