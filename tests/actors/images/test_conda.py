import socket
from pathlib import Path


def explicit(packages) -> str:
    return "\n".join(["@EXPLICIT", *(f"{package.url}#{package.sha256}" for package in packages)])


def test_conda_packages_satisfy_the_requirements_of_index_packages(machine):
    lock = machine.resolve(conda=["six=1.16"], packages=["python-dateutil==2.9.0.post0"])
    image = machine.images.build(lock)
    assert [package.name for package in lock.packages] == ["python-dateutil"]
    assert image.packages.items() >= {"six": "1.16.0", "python-dateutil": "2.9.0.post0"}.items()
    assert "openssl" in image.packages
    six = Path(machine.run(image, "import dateutil.tz, six; print(six.__file__)"))
    assert six.stat().st_nlink == 1, "a write to this file would reach the download cache"


def test_a_pin_that_contradicts_a_conda_package_fails(machine):
    cause = machine.failure(conda=["six=1.16"], packages=["six==1.15.0"])
    assert "six==1.15.0" in cause
    assert "six==1.16.0" in cause


def test_a_conda_spec_without_a_solution_fails_with_the_solvers_reason(machine):
    assert "No candidates were found for six" in machine.failure(conda=["six=0.0.1"])


def test_an_explicit_lock_gives_exactly_its_packages(machine):
    solved = machine.resolve(conda=["six=1.16"])
    machine.write({"conda.lock": explicit(solved.conda)})
    assert machine.resolve(lock="conda.lock") == solved
    assert "holds Python 3.11" in machine.failure("3.12", lock="conda.lock")


def test_an_explicit_lock_with_a_wrong_checksum_is_refused(machine):
    six = next(package for package in machine.resolve(conda=["six=1.16"]).conda if package.name == "six")
    machine.write({"conda.lock": explicit([six.model_copy(update={"sha256": "0" * 64})])})
    assert "does not have the locked checksum" in machine.failure(lock="conda.lock")


def test_an_explicit_lock_of_another_platform_says_so(machine, index):
    machine.write({"conda.lock": f"@EXPLICIT\n{index.url()}win-64/python-3.11.7-0.conda"})
    assert "the lock is for win-64" in machine.failure(lock="conda.lock")


def test_a_channel_or_an_index_that_never_answers_is_given_up(machine, monkeypatch):
    machine.build()
    monkeypatch.setenv("UV_HTTP_TIMEOUT", "1")
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    with socket.create_server(("127.0.0.1", 0)) as silent:
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        machine.write({"conda.txt": f"@EXPLICIT\n{url}/noarch/a-1-0.conda", "pip.txt": f"--index-url {url}\nsix"})
        for lock in ("conda.txt", "pip.txt"):
            assert "timed out" in (cause := machine.failure(lock=lock)) and url in cause
    assert "refused" in machine.failure(lock="pip.txt")
