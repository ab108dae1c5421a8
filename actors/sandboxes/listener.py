"""A script that opens a port on a sandbox's loopback, and hands the listening socket to its parent.

Its arguments are a process in the sandbox, the port, and the descriptor of a Unix socket. It is a process of its own
because one with threads cannot enter a user namespace.
"""

import ctypes
import fcntl
import os
import socket
import sys

_NS_GET_USERNS = 0xB701


def main() -> None:
    pid, port, parent = map(int, sys.argv[1:])
    network = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    for namespace in (fcntl.ioctl(network, _NS_GET_USERNS), network):
        if ctypes.CDLL(None, use_errno=True).setns(namespace, 0):
            raise OSError(ctypes.get_errno(), "cannot enter the sandbox's namespaces")
    with socket.create_server(("127.0.0.1", port)) as listening:
        socket.send_fds(socket.socket(fileno=parent), [b"."], [listening.fileno()])


if __name__ == "__main__":
    main()
