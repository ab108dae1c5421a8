"""The rule alone: nothing here connects."""

import pytest

from reproof.actors.sandboxes.destinations import is_named, is_open_to_all


@pytest.mark.parametrize(
    "address", ["127.0.0.1", "::1", "::ffff:127.0.0.1", "0.0.0.0", "10.1.2.3", "fe80::1", "fd00::1"]
)
def test_this_machine_and_private_networks_are_closed(address):
    assert not is_open_to_all(address, 80)


def test_public_addresses_are_open_on_the_ports_of_the_web_alone():
    assert [port for port in (22, 80, 443, 6379, 10001) if is_open_to_all("1.2.3.4", port)] == [80, 443]


def test_the_administrator_names_a_host_with_its_port(monkeypatch):
    monkeypatch.setenv("REPROOF_BUILD_HOSTS", "Git.test, wheels.test:8080")
    monkeypatch.setenv("UV_DEFAULT_INDEX", "mirror=http://me:password@mirror.test/simple")
    asked = [(host, port) for host in ("git.test", "wheels.test", "mirror.test") for port in (80, 443, 8080)]
    assert [one for one in asked if is_named(*one)] == [("git.test", 443), ("wheels.test", 8080), ("mirror.test", 80)]
