"""The `reproof` command. It holds no logic of its own, and imports the rest only once a command needs it."""

import os
import signal

from reproof.cli.endings import explained
from reproof.core.keys import withhold_keys


def main() -> None:
    withhold_keys()
    # Termination cleans up as Ctrl-C does. What `nohup` has set aside stays so.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    # A call to Ray after it was stopped must fail, and not start another with Ray's own defaults.
    os.environ["RAY_ENABLE_AUTO_CONNECT"] = "0"
    with explained():
        from reproof.cli.commands import app

        app(prog_name="reproof")
