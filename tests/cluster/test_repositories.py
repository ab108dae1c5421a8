import os
import threading
import zipfile

import pytest

from reproof.cluster.archives import normalise
from reproof.cluster.repositories import export_commit
from reproof.cluster.settings import Settings, TooLarge
from reproof.cluster.uploads import Uploads
from reproof.core.errors import InputError
from tests.git_servers import git_server


@pytest.fixture(scope="module")
def git(tmp_path_factory):
    with git_server(tmp_path_factory.mktemp("git")) as server:
        files = {"a.py": "first $Format:%H$\n", ".gitattributes": "a.py export-ignore export-subst eol=crlf\n"}
        server.first = server.commit("repo", files, links={"link": "../../outside"})
        server.second = server.commit("repo", {"a.py": "second"})
        yield server


@pytest.fixture
def fetch(git, tmp_path_factory):
    def fetch(url, revision="HEAD", stopping=None, **settings):
        git.requests.clear()
        scratch, settings = tmp_path_factory.mktemp("fetch"), Settings(**{"git_hosts": git.host} | settings)
        url = url.format(host=git.host, folder=git.folder)
        uploads = Uploads(None, None, settings, stopping or threading.Event())
        _, commit, archive = export_commit(url, revision, scratch, settings, uploads.check_running)
        normalise(archive, scratch / "normal", settings, skip_links=True)
        with zipfile.ZipFile(scratch / "normal") as files:
            return commit, {name: files.read(name).decode() for name in files.namelist() if name[0] != "."}

    return fetch


def test_a_commit_comes_as_it_was_committed_without_its_links(git, fetch):
    assert fetch("http://{host}/repo", git.first) == (git.first, {"a.py": "first $Format:%H$\n"})
    assert fetch("http://{host}/repo") == fetch("http://{host}/repo", "main") == (git.second, {"a.py": "second"})
    with pytest.raises(InputError, match="full commit"):
        fetch("http://{host}/repo", git.first[:8])


@pytest.mark.parametrize(
    "url", ["{folder}/repo", "file://{folder}/repo", "ext::true", "ssh://{host}/repo", "-v", "http://{host}/repo?x#"]
)
def test_only_a_plain_web_url_is_fetched(git, fetch, url):
    with pytest.raises(InputError, match="not the http or https URL"):
        fetch(url)
    assert git.requests == []


@pytest.mark.parametrize("revision", ["--upload-pack=true", "main:refs/heads/x", "", "a b"])
def test_a_revision_is_never_an_option_or_a_refspec(fetch, revision):
    with pytest.raises(InputError, match="not a revision"):
        fetch("http://{host}/repo", revision)


@pytest.mark.parametrize("hosts", ["", "127.0.0.1:0"])
def test_a_private_address_is_reached_only_if_it_is_listed(git, fetch, hosts):
    with pytest.raises(InputError, match="REPROOF_GIT_HOSTS"):
        fetch("http://{host}/repo", git_hosts=hosts)
    assert git.requests == []


def test_a_redirect_is_not_followed(git, fetch):
    with pytest.raises(InputError, match="302"):
        fetch("http://{host}/moved/repo")
    assert len(git.requests) == 1


def test_the_login_in_the_url_is_used_and_the_servers_own_are_not(git, fetch, tmp_path, monkeypatch):
    (tmp_path / ".netrc").write_text("machine 127.0.0.1 login me password s3cret\n")
    (tmp_path / ".gitconfig").write_text("[http]\nextraHeader = Authorization: Basic bWU6czNjcmV0\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / ".gitconfig"))
    with pytest.raises(InputError, match="cannot be fetched"):
        fetch("http://{host}/private/repo")
    assert {login for _, login in git.requests} == {None}
    with pytest.raises(InputError) as refusal:
        fetch("http://me:hunter2@{host}/private/repo")
    assert "hunter2" not in str(refusal.value) and "internal page" not in str(refusal.value)
    assert fetch("http://me:s3cret@{host}/private/repo")[0] == git.second


def test_a_fetch_ends_at_its_limits_and_when_the_server_stops(git, fetch):
    git.commit("large", {"noise": os.urandom(200_000), "zeros": bytes(10**6)})
    for limit in ({"max_archive_bytes": 100_000}, {"max_unpacked_bytes": 500_000}):
        with pytest.raises(TooLarge):
            fetch("http://{host}/large", **limit)
    with pytest.raises(InputError, match=r"more than 0\.3 seconds"):
        fetch("http://{host}/slow", git_seconds=0.3)
    threading.Timer(0.2, (stopping := threading.Event()).set).start()
    with pytest.raises(InterruptedError):
        fetch("http://{host}/slow", stopping=stopping)
