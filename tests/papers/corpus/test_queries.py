import os
import socket
from dataclasses import replace
from pathlib import Path

import pytest

from reproof.actors.sandboxes import landlock
from reproof.cluster.confinement import NoSandbox, in_landlock, in_sandbox
from reproof.core.errors import InputError
from reproof.papers.corpus.queries import Bounds
from tests.isolation import planted, project
from tests.papers.corpus.filing import file, result


def test_sql_is_answered_with_plain_values_and_says_when_rows_are_left_off(catalogue, corpus):
    file(catalogue, result(about={"title": "\x1b[31m"}))
    sql = "SELECT title, claim, 1.5, 'nan'::DOUBLE, [1], DATE '2020-01-02' FROM claims JOIN results USING (result)"
    answer = replace(corpus, bounds=Bounds(rows=1)).sql(f"{sql} ORDER BY claim DESC; -- the end")
    assert answer.rows == (("\x1b[31m", "headline", 1.5, "nan", "[1]", "2020-01-02"),) and answer.truncated
    assert "\x1b" not in str(answer) and "Only the first 1" in str(answer)


@pytest.mark.parametrize(
    ("sql", "cause"),
    [
        ("FROM read_text('{secret}')", "no file"),
        ("FROM glob('{folder}/*')", "no file"),
        ("FROM read_csv('http://127.0.0.1:{port}/a.csv')", "no file|httpfs"),
        ("COPY claims TO '{folder}/written'", "one SELECT"),
        ("INSTALL httpfs FROM 'http://127.0.0.1:{port}'", "one SELECT"),
        ("SELECT 1; SET enable_external_access = true", "one SELECT"),
        ("SELECT nothing FROM claims", "nothing"),
        ("SELECT '\0'", "NUL"),
        pytest.param("FROM enable_logging(storage = 'file', storage_path = '{folder}/written')", "sql", id="logging"),
    ],
)
def test_sql_reaches_nothing_but_the_tables(corpus, tmp_path, sql, cause):
    (secret := tmp_path / "secret").write_text("planted")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        with pytest.raises(InputError, match=cause) as refused:
            corpus.sql(sql.format(secret=secret, folder=tmp_path, port=listener.getsockname()[1]))
        listener.setblocking(False)
        with pytest.raises(BlockingIOError):
            listener.accept()
    assert "planted" not in str(refused.value) and not (tmp_path / "written").exists()


@pytest.mark.parametrize(
    ("sql", "bounds", "cause"),
    [
        ("SELECT sum(hash(range)) FROM range(1000000000000000)", Bounds(seconds=0.3, threads=1), "limit of 0.3 s"),
        ("SELECT length(repeat('x', 1000000000 + range)) FROM range(2)", Bounds(memory=512 << 20), "memory"),
        ("SELECT repeat('x', 2000)", Bounds(bytes=1000), "larger than 1,000 bytes"),
    ],
)
def test_sql_is_stopped_at_its_limits(corpus, sql, bounds, cause):
    with pytest.raises(InputError, match=cause):
        replace(corpus, bounds=bounds).sql(sql)


def test_on_a_server_the_process_itself_sees_the_tables_alone(catalogue, corpus, tmp_path):
    project()
    (secret := tmp_path / "secret").write_text("planted")

    def peeking(command, *others):
        code = f"import os; print(os.path.exists({str(secret)!r}), os.path.exists({str(corpus.folder / 'lock')!r}))"
        assert in_sandbox([*command[:-1], "-c", code], *others) == (0, b"False False\n")
        return in_sandbox(command, *others)

    file(catalogue, result())
    assert replace(corpus, run=peeking).sql("SELECT count(*) FROM claims").rows == ((2,),)
    with pytest.raises(InputError, match=r"limit of 0\.01 s"):
        replace(corpus, run=in_sandbox, bounds=Bounds(seconds=0.01)).sql("SELECT 1")


def test_under_landlock_the_process_reads_the_tables_and_touches_nothing_else(catalogue, corpus, tmp_path, monkeypatch):
    if problem := landlock.problem():
        pytest.skip(problem)

    def prying(command, readable, *others):
        table = next(readable[-1].rglob("*.parquet"))
        code = f"""
import fcntl, mmap, os, resource, socket
attempts = {{
    "table": lambda: open({str(table)!r}, "rb").read(),
    "secret": lambda: open({str(things.files[0])!r}).read(),
    "folder": lambda: os.listdir({str(things.files[0].parent)!r}),
    "variables": lambda: open("/proc/{os.getpid()}/environ").read(),
    "write": lambda: open({str(table)!r}, "ab"),
    "truncate": lambda: os.open({str(table)!r}, os.O_RDONLY | os.O_TRUNC),
    "chmod": lambda: os.chmod({str(table)!r}, 0o600),
    "delete": lambda: os.unlink({str(table)!r}),
    "tcp": lambda: socket.create_connection(("127.0.0.1", {things.port})),
    "unix": lambda: socket.socket(socket.AF_UNIX).connect({str(things.socket)!r}),
    "signal": lambda: os.kill({os.getpid()}, 0),
    "signal by a file": lambda: fcntl.fcntl(0, fcntl.F_SETOWN, {os.getpid()}),
    "limits": lambda: resource.prlimit({os.getpid()}, resource.RLIMIT_CORE),
    "fork": os.fork,
    "shared memory": lambda: mmap.mmap(-1, 4096),
}}
for name, attempt in attempts.items():
    try:
        attempt()
        print(name)
    except OSError:
        pass
"""
        assert in_landlock([*command[:-1], "-c", code], readable, *others) == (0, b"table\n")
        return in_landlock(command, readable, *others)

    file(catalogue, result())
    with planted(tmp_path, monkeypatch) as things:
        assert replace(corpus, run=prying).sql("SELECT count(*) FROM claims").rows == ((2,),)
    confined = replace(corpus, run=in_landlock, bounds=Bounds(threads=4))
    sql = "SELECT sum(range), max(length(uuid()::TEXT)), max(now())::DATE > DATE '2020-01-01' FROM range(300000)"
    assert confined.sql(sql).rows == ((44999850000, 36, True),)
    with pytest.raises(InputError, match=r"limit of 0\.01 s"):
        replace(confined, bounds=Bounds(seconds=0.01)).sql("SELECT 1")


@pytest.mark.parametrize("run", [in_sandbox, in_landlock])
def test_a_query_that_cannot_be_isolated_does_not_run(corpus, run):
    with pytest.raises(NoSandbox):
        replace(corpus, run=lambda command, _, *others: run(command, [Path("/")], *others)).sql("SELECT 1")
