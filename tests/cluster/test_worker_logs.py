import os
import time
from pathlib import Path

import psutil
import pytest
import ray

from reproof.cluster.startup import embedded_ray
from reproof.cluster.worker_logs import remove_ended


@pytest.mark.slow
def test_only_the_logs_of_a_worker_that_has_ended_are_removed():
    @ray.remote(num_cpus=0)
    class Worker:
        def pid(self):
            return os.getpid()

    with embedded_ray(1):
        folder = Path(ray._private.worker._global_node.get_temp_dir_path())
        workers = [Worker.remote(), Worker.remote()]
        ended, living = ray.get([worker.pid.remote() for worker in workers])
        ray.kill(workers[0])
        while psutil.pid_exists(ended):
            time.sleep(0.05)

        def logs(pid):
            return [*folder.glob(f"session_2*/logs/**/*[-_]{pid}.*")]

        remove_ended(folder, time.time() - 600)
        assert len(logs(ended)) == len(kept := logs(living)) == 5
        remove_ended(folder, time.time() + 1)
        assert (logs(ended), logs(living)) == ([], kept)
