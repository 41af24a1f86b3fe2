"""What scripts/fuzz.py has found. Those for globs are in test_globs.py."""

import time

from agenteye.engine.parsing.framing import Framer
from agenteye.engine.redact import Redactor


def test_a_byte_order_mark_inside_an_object_leaves_each_record_at_its_offset():
    data = '{\n "id": "t2",\n\ufeff "b": 1\n}\n{"id": "t3"}\n'.encode()
    records = Framer().feed(data)
    assert all(data.startswith(record, offset) for offset, record in records)
    assert records[-1][1] == b'{"id": "t3"}\n'


def test_tags_that_never_close_cost_no_more_than_other_names():
    def cost(unit):
        began = time.thread_time()
        Redactor().redact(unit * 3000)
        return time.thread_time() - began

    cost("HouseKey>")
    assert cost("HouseKey>") < 10 * cost("HouseKey<") + 0.05
