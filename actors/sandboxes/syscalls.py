"""A seccomp filter for what namespaces do not separate, and what the watch on memory cannot see."""

import errno
import platform
import socket
import struct

from reproof.core.errors import StageError

# Each pair of numbers in this file is for these processors, in this order.
_PROCESSORS = ("x86_64", "aarch64")
_AUDIT_ARCH = (0xC000003E, 0xC00000B7)
_CLONE, _SOCKET = (56, 220), (41, 198)
_ABSENT = {
    # New namespaces. clone3 has its flags in memory, out of a filter's reach; the C library falls back on clone.
    "unshare": (272, 97),
    "setns": (308, 268),
    "clone3": (435, 435),
    # Taking over the sandbox's first process, whose end is the end of all the others.
    "ptrace": (101, 117),
    "process_vm_readv": (310, 270),
    "process_vm_writev": (311, 271),
    "pidfd_getfd": (438, 438),
    # The server's keyring, which is inherited, and the kernel's log.
    "add_key": (248, 217),
    "request_key": (249, 218),
    "keyctl": (250, 219),
    "syslog": (103, 116),
    # Memory that belongs to no process and no folder.
    "memfd_create": (319, 279),
    "memfd_secret": (447, 447),
    "shmget": (29, 194),
    "msgget": (68, 186),
    "semget": (64, 190),
    # Large parts of the kernel that no computation needs. io_uring would also get past this filter.
    "bpf": (321, 280),
    "perf_event_open": (298, 241),
    "userfaultfd": (323, 282),
    "io_uring_setup": (425, 425),
}
# Other families, such as a virtual machine's sockets to its host, can lead out of a network namespace.
_FAMILIES = (socket.AF_UNIX, socket.AF_INET, socket.AF_INET6, 16)  # The last is netlink, which lists interfaces.
_CLONE_NEWUSER, _FIRST_X32_CALL = 0x10000000, 0x40000000

# Classic BPF: its operations, the offsets in `struct seccomp_data`, and the verdicts.
_LOAD, _IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT, _RETURN = 0x20, 0x15, 0x35, 0x45, 0x06
_NUMBER, _ARCH, _FIRST_ARGUMENT = 0, 4, 16
_ALLOW, _FAIL = 0x7FFF0000, 0x00050000


def _step(operation: int, value: int, skip_if_true: int = 0, skip_if_false: int = 0) -> bytes:
    return struct.pack("HBBI", operation, skip_if_true, skip_if_false, value)


def _when(test: int, value: int, *steps: bytes) -> bytes:
    body = b"".join(steps)
    return _step(test, value, 0, len(body) // 8) + body


def seccomp_filter() -> bytes:
    if platform.machine() not in _PROCESSORS:
        raise StageError("start", f"sandboxes need one of {', '.join(_PROCESSORS)}, and this is {platform.machine()}")
    here = _PROCESSORS.index(platform.machine())
    allow, absent = _step(_RETURN, _ALLOW), _step(_RETURN, _FAIL | errno.ENOSYS)
    native = _when(
        _IF_EQUAL,
        _AUDIT_ARCH[here],
        _step(_LOAD, _NUMBER),
        _when(_IF_AT_LEAST, _FIRST_X32_CALL, absent),
        *(_when(_IF_EQUAL, numbers[here], absent) for numbers in _ABSENT.values()),
        _when(
            _IF_EQUAL,
            _CLONE[here],
            _step(_LOAD, _FIRST_ARGUMENT),
            _when(_IF_ANY_BIT, _CLONE_NEWUSER, _step(_RETURN, _FAIL | errno.EPERM)),
            allow,
        ),
        _when(
            _IF_EQUAL,
            _SOCKET[here],
            _step(_LOAD, _FIRST_ARGUMENT),
            *(_when(_IF_EQUAL, family, allow) for family in _FAMILIES),
            _step(_RETURN, _FAIL | errno.EAFNOSUPPORT),
        ),
        allow,
    )
    return _step(_LOAD, _ARCH) + native + absent
