"""What a TASK argument may be."""

import pytest

from agenteye.engine.errors import UsageError
from agenteye.engine.views.lookup import MAX_LISTED, task_named
from tests.support import append, session_on, span


@pytest.fixture
def engine(tmp_path):
    names = {"run-ab": "Fix the cart", "run-abc": "Twin", "other": "Twin"} | {f"many-{n}": "x" for n in range(30)}
    for run, name in names.items():
        append(tmp_path / "a.jsonl", *span("agent", "root", 0, 1, parent=None, run=run, name=name))
    with session_on(tmp_path) as session:
        yield session.read_once().engine


@pytest.mark.parametrize(
    ("wanted", "found"), [("run-ab", "run-ab"), ("ot", "other"), ("Fix the cart", "run-ab"), ("fix THE cart", "run-ab")]
)
def test_an_id_its_start_or_a_name_finds_the_task(engine, wanted, found):
    assert task_named(engine, wanted).id == found


@pytest.mark.parametrize(
    ("wanted", "listed"), [("run-a", 2), ("Twin", 2), ("cart", 1), ("many", MAX_LISTED), ("", MAX_LISTED)]
)
def test_anything_else_lists_the_candidates(engine, wanted, listed):
    with pytest.raises(UsageError) as refusal:
        task_named(engine, wanted)
    assert len(refusal.value.listing) == listed
