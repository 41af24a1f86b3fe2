"""A client's database is read without a trace, whatever state its files are in."""

import shutil
import subprocess
import sys

import psutil
import pytest

from agenteye.engine.sources.local import LocalSource
from agenteye.engine.sources.query import ANSWER_CHARS
from agenteye.engine.sources.source import FileGone, Root
from tests.databases.holder import holding, state_of
from tests.databases.writers import OpenCode
from tests.support import wait_for

COUNT = "SELECT count(*) FROM session"
ADD = "INSERT INTO session (id, title, time_created, time_updated) VALUES (hex(randomblob(8)), 't', 1, 1)"


def ask(path, *queries, tables=("session",)):
    source = LocalSource([Root(str(path))])
    (info,) = source.scan().files
    return source.query(info, tables, list(queries))


@pytest.fixture
def path(tmp_path):
    with OpenCode(tmp_path / "a b?%41#é" / "opencode.db") as client:
        client.session("s")
    return client.path


def copy_of(path, *suffixes):
    folder = path.parent.with_name("copy")
    folder.mkdir()
    for suffix in ("", *suffixes):
        shutil.copy(f"{path}{suffix}", folder)
    return folder / path.name


def assert_counts_without_a_trace(path, count):
    before = state_of(path.parent)
    assert ask(path, COUNT) == [[[count]]]
    assert state_of(path.parent) == before


def test_a_closed_database(path):
    assert_counts_without_a_trace(path, 1)


def test_an_open_database_with_rows_in_its_wal(path):
    with holding(path) as run:
        run(ADD)
        run("BEGIN IMMEDIATE")
        run(ADD)
        assert_counts_without_a_trace(path, 2)


@pytest.mark.parametrize("suffixes", [("-wal",), ("-wal", "-shm")])
def test_a_copy_or_what_a_killed_client_left(path, suffixes):
    with holding(path) as run:
        run(ADD)
        copy = copy_of(path, *suffixes)
    assert_counts_without_a_trace(copy, 2)


@pytest.mark.parametrize("suffixes", [("-wal",), ("-wal", "-shm")])
@pytest.mark.parametrize(
    "spoil", [lambda wal: b"", lambda wal: wal[:32], lambda wal: wal[:-1], lambda wal: wal[:-1] + b"?"]
)
def test_a_wal_without_a_whole_commit_is_left_alone(path, suffixes, spoil):
    with holding(path) as run:
        run(ADD)
        copy = copy_of(path, *suffixes)
    wal = copy.with_name("opencode.db-wal")
    wal.write_bytes(spoil(wal.read_bytes()))
    assert_counts_without_a_trace(copy, 1)


@pytest.mark.parametrize("suffixes", [("-wal",), ("-wal", "-shm")])
def test_a_large_wal_is_not_read_anew_for_each_query_nor_kept_open(path, suffixes):
    with holding(path) as run:
        run(ADD)
        run("PRAGMA wal_autocheckpoint = 0")
        run("CREATE TABLE filler AS SELECT zeroblob(9000000)")
        copy = copy_of(path, *suffixes)
    before, process = state_of(copy.parent), psutil.Process()
    read = process.io_counters().read_chars
    assert [ask(copy, COUNT) for _ in range(20)] == [[[[2]]]] * 20
    assert process.io_counters().read_chars - read < 10 * 9_000_000
    with pytest.raises(OSError, match=r"not authorized|prohibited"):
        ask(copy, COUNT, tables=())
    ask(copy, COUNT)
    wait_for(lambda: not any(str(copy) in file.path for file in process.open_files()))
    assert state_of(copy.parent) == before


def test_a_wal_beside_an_empty_file_is_left_alone(path):
    with holding(path) as run:
        run(ADD)
        copy = copy_of(path, "-wal", "-shm")
    copy.write_bytes(b"")
    before = state_of(copy.parent)
    with pytest.raises(OSError, match="damaged"):
        ask(copy, COUNT)
    assert state_of(copy.parent) == before


def test_a_link_leads_to_the_wal_of_its_target(path, tmp_path):
    (tmp_path / "link.db").symlink_to(path)
    with holding(path) as run:
        run(ADD)
        assert ask(tmp_path / "link.db", COUNT) == [[[2]]]


@pytest.mark.parametrize("mode", ["locking_mode = EXCLUSIVE", "journal_mode = DELETE"])
def test_a_locked_database_is_named(path, mode):
    with holding(path) as run:
        run(f"PRAGMA {mode}")
        run("BEGIN EXCLUSIVE")
        with pytest.raises(OSError, match="locked by another program"):
            ask(path, COUNT)


@pytest.mark.parametrize("reopens", [False, True])
def test_a_client_that_never_waits_is_never_refused_and_no_count_goes_back(path, reopens):
    script = f"""
import sqlite3, sys
connect = lambda: sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
connection = connect()
for turn in range(300):
    connection.execute("PRAGMA wal_autocheckpoint = 5")
    connection.execute({ADD!r})
    if {reopens} and turn % 10 == 0:
        connection.close()
        connection = connect()
"""
    counts = []
    with subprocess.Popen([sys.executable, "-c", script, path]) as writer:
        while writer.poll() is None:
            try:
                counts.append(ask(path, COUNT)[0][0][0])
            except OSError as error:
                assert "locked" in str(error)
    assert writer.returncode == 0
    assert counts == sorted(counts)
    assert ask(path, COUNT) == [[[301]]]


@pytest.mark.parametrize(
    "query",
    [
        "SELECT * FROM credential",
        "SELECT count(*) FROM account",
        "SELECT * FROM disguise",
        "PRAGMA table_info(credential)",
        "PRAGMA wal_checkpoint",
        "ATTACH ':memory:' AS other",
        "DELETE FROM session",
    ],
)
def test_nothing_but_the_named_tables_can_be_read(path, query):
    with OpenCode(path) as client:
        client.run("CREATE VIEW disguise AS SELECT value FROM credential")
    with pytest.raises(OSError, match=r"not authorized|prohibited"):
        ask(path, query, tables=("session", "disguise"))


def test_an_answer_is_bounded_and_any_bytes_become_text(path):
    endless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) SELECT i, hex(zeroblob(50000)) FROM n"
    rows, odd = ask(path, endless, "SELECT CAST(x'61ff' AS TEXT), x'62'")
    assert len(rows) == ANSWER_CHARS // 100_000 + 1
    assert odd == [["a\ufffd", "b"]]


def test_a_replaced_file_is_gone(path):
    source = LocalSource([Root(str(path))])
    (info,) = source.scan().files
    copy_of(path).replace(path)
    with pytest.raises(FileGone):
        source.query(info, (), ["SELECT 1"])
