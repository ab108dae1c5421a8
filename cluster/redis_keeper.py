"""A script that runs one Redis for as long as any command uses it: `redis_keeper.py SOCKET_FOLDER COMMAND...`.

Each user holds a shared lock on users.lock, which the kernel drops however the user ends. The keeper waits for the
exclusive lock, and then stops Redis. It ends when Redis does, and any user that remains starts another.

Every local command waits for this script to start, so it imports as little as it can.
"""

import _thread
import fcntl
import os
import sys
import time

_SIGKILL, _SIGTERM = 9, 15
_PR_SET_PDEATHSIG = 1
_STOP_SECONDS = 10


def _start(command: list[str]) -> int:
    keeper = os.getpid()
    if child := os.fork():
        return child
    try:
        if sys.platform == "linux":  # Even a keeper that is killed must not leave Redis behind.
            import ctypes

            ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(_SIGKILL))
        if os.getppid() == keeper:
            os.execv(command[0], command)
    except OSError as error:
        print(f"{command[0]}: {error.strerror}", flush=True)
    finally:
        os._exit(1)


def main() -> None:
    socket_folder, *command = sys.argv[1:]
    users = os.open("users.lock", os.O_RDWR)
    redis = _start(command)
    unused = False

    def stop_when_unused() -> None:
        nonlocal unused
        fcntl.flock(users, fcntl.LOCK_EX)
        unused = True
        os.kill(redis, _SIGTERM)
        time.sleep(_STOP_SECONDS)
        os.kill(redis, _SIGKILL)

    try:
        _thread.start_new_thread(stop_when_unused, ())
        os.waitpid(redis, 0)
        if unused:  # Otherwise the users' URL must stay good for the next Redis.
            for name in os.listdir(socket_folder):
                os.unlink(os.path.join(socket_folder, name))
            os.rmdir(socket_folder)
    finally:
        os.killpg(0, _SIGKILL)  # This group: the keeper, and any child in which Redis was compacting its file.


if __name__ == "__main__":
    main()
