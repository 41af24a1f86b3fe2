"""Every log of every folder in ../shared, and of our own fixtures, is claimed by the right reader alone."""

import json
import shutil
import sqlite3
from contextlib import closing, suppress

import pytest

from agenteye.engine.parsing.decoding import Decoder, Undecodable
from agenteye.engine.parsing.framing import Framer
from agenteye.engine.readers import all_clients, all_readers, client_of, database_readers
from tests.support import FIXTURES, report_of, shared_cases

NAMES = {client.name for client in all_clients()} - {None}
CASES = [case for folder in ("cases", "clients", "corpus", "field", "reports") for case in shared_cases(f"{folder}/*/")]
# Any program may write these, so a case that is named after a client may hold them too.
ANYONES = {"agenteye", "opentelemetry", "plain"}
MAX_BYTES = 400_000


def claimants(path):
    """For each of a file's first records, the readers that claim it."""
    data, framer = path.read_bytes()[:MAX_BYTES], Framer()
    if data.startswith(b"SQLite format"):
        with closing(sqlite3.connect(path)) as database:
            tables = {name for (name,) in database.execute("SELECT name FROM sqlite_master")}
        yield [reader.name for reader in database_readers() if reader.claims(str(path), tables)]
        return
    records = []
    with suppress(Undecodable):
        records = [record for piece in Decoder().feed(data) for record in framer.feed(piece)]
    for _, record in records + framer.settle(final=True):
        try:
            fields = json.loads(record)
        except (ValueError, RecursionError):
            line = record.decode(errors="replace")
            yield [reader.name for reader in all_readers() if reader.file_name == path.name or reader.sniff_text(line)]
        else:
            yield [
                reader.name for reader in all_readers() if isinstance(fields, dict) and reader.sniff(fields, str(path))
            ]


def formats_in(folder):
    files = sorted(path for path in folder.rglob("*") if path.is_file() and not path.name.endswith(("-wal", "-shm")))
    claims = {(path.name, *names) for path in files for names in claimants(path)}
    assert [claim for claim in claims if len(claim) > 2] == []
    return {claim[1] for claim in claims if len(claim) == 2}


@pytest.mark.parametrize("case", CASES)
def test_a_case_is_its_clients_alone_and_shows_no_drift(case, tmp_path):
    not_logs = shutil.ignore_patterns("truth.json", "expect.json", "README.md", "config.toml")
    logs = shutil.copytree(case, tmp_path / "case", copy_function=shutil.copyfile, ignore=not_logs)
    audit = report_of(logs, by="day")["audit"]
    claimed = formats_in(logs)
    assert set(audit["formats"]) - {"plain"} <= claimed
    assert claimed or "plain" in audit["formats"]
    clients = {client_of(name).name for name in claimed - ANYONES}
    if named := NAMES.intersection(case.name.split("-")):
        assert clients == named or (not clients and claimed)
    elif case.parent.name in ("clients", "corpus", "reports"):
        assert len(clients) <= 1
    assert audit["drifted"] == []


@pytest.mark.parametrize("folder", sorted(FIXTURES.glob("*/")), ids=lambda folder: folder.name)
def test_no_record_of_a_fixture_is_claimed_twice(folder):
    formats_in(folder)


@pytest.mark.parametrize("case", shared_cases("faults/*/"))
def test_no_client_but_the_first_three_claims_the_input_of_a_fault(case):
    assert {client_of(name).name for name in formats_in(case)} <= {None, "claude", "codex", "gemini"}
