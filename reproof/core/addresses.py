"""Where a secret may be sent."""

import ipaddress

from reproof.core.errors import InputError
from reproof.core.switches import is_on


def _is_this_machine(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost"
    return address.is_loopback or address.is_unspecified


def refuse_plain_http(variable: str, scheme: str, host: str, exposed: str) -> None:
    """`exposed` says what would be sent to the address that the variable holds."""
    if scheme == "http" and not (is_on("REPROOF_PLAIN_HTTP") or _is_this_machine(host)):
        raise InputError(
            f"{variable}: http://{host} is plain HTTP to another machine, so {exposed} could be read on the "
            "way; use https or a tunnel to 127.0.0.1, or on a network that you trust set REPROOF_PLAIN_HTTP=true"
        )
