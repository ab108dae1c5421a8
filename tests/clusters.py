"""A Ray cluster of several nodes on this machine, on loopback, with the settings of the embedded one."""

from contextlib import chdir, contextmanager

from reproof.cluster.startup import private_folder, variables

NODE = {"num_cpus": 2, "object_store_memory": 200 << 20, "node_ip_address": "127.0.0.1"}


class Nodes:
    def __init__(self, folder, own):
        from ray.cluster_utils import Cluster

        self._folder, self._own, self._cluster = folder, own | {"RAY_TMPDIR": str(folder)}, Cluster()

    @property
    def address(self):
        return self._cluster.address

    def add(self, home="", **options):
        """A node that holds one worker. With `home` it has a data folder of its own, under the usual one."""
        with variables(self._own | {"REPROOF_HOME": f"{self._own['REPROOF_HOME']}/{home}"}), chdir(self._folder):
            return self._cluster.add_node(**NODE | options)

    def kill(self, node):
        self._cluster.remove_node(node, allow_graceful=False)


@contextmanager
def nodes(**head):
    with private_folder() as (folder, own):
        cluster = Nodes(folder, own)
        try:
            cluster.add(include_dashboard=False, **head)
            yield cluster
        finally:
            cluster._cluster.shutdown()


@contextmanager
def two_nodes():
    """The second must fetch the source and build the images for itself."""
    with nodes() as cluster:
        cluster.add("second-node")
        yield cluster
