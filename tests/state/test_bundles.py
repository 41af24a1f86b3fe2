"""Bundles behave as a dictionary does, whether their keys wait in memory or have gone to disk."""

import random

import msgspec
import pytest

from agenteye.engine.state import bundles
from agenteye.engine.state.database import open_database


@pytest.mark.parametrize("held", [0, 50, 10_000])
def test_random_changes_agree_with_a_dictionary(monkeypatch, held):
    monkeypatch.setattr(bundles, "_FEW_KEYS", held)
    monkeypatch.setattr(bundles, "MAX_BUNDLED", 7)
    rng, store = random.Random(held), bundles.Bundles(open_database(1), "things", tuple[int, int, int])
    keys = [rng.getrandbits(63) for _ in range(400)]
    keys += [key ^ 1 << 40 for key in keys[:50]]  # alike in the bits that the sieve goes by
    model = {}  # key to (task, time, group), in the order of the latest changes
    for _ in range(200):
        asked, task = rng.sample(keys, rng.randrange(1, 30)), rng.randrange(4)
        found = store.find(asked)
        assert found == {key: model[key] for key in asked if key in model}
        store.remove(list(found))
        items = {key: (task, rng.randrange(100), rng.randrange(30)) for key in asked[1:]}
        store.add(task, items, lambda item: item[1])
        store.enrol([(item[2], key) for key, item in items.items()])
        model = {key: item for key, item in model.items() if key not in found} | items

        group = rng.randrange(90)
        gone = store.disband([group], lambda item: item[2])
        assert gone == [item for item in model.values() if item[2] == group]
        model = {key: item for key, item in model.items() if item[2] != group}

        tasks = rng.sample(range(4), rng.randrange(1, 3))
        theirs = [item for item in model.values() if item[0] in tasks]
        assert [tuple(msgspec.msgpack.decode(raw)) for raw in store.latest_of(tasks)] == theirs[::-1]
        during = [item for item in store.of_tasks(tasks, 20, 30) if 20 <= item[1] <= 30]
        assert sorted(during) == sorted(item for item in theirs if 20 <= item[1] <= 30)
