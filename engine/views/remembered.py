"""A ledger report is a function of its files and settings, so while none of them changes it is not worked out again."""

import msgspec
from xxhash import xxh3_128

from agenteye.engine.ingest.cache import Cache
from agenteye.engine.session import Session, cache_limits
from agenteye.engine.views.ledger_rows import Grouping
from agenteye.engine.views.report import Report, build_report


def remembered_ledger(session: Session, grouping: Grouping) -> Report:
    limits = cache_limits(session.config)
    if limits is None or not all(tailer.source.on_disk for tailer in session.tailers):
        return build_report(session.read_once(), grouping)
    digest = xxh3_128(msgspec.json.encode(session.config))
    for tailer in session.tailers:
        tailer.list_files()
        for file in tailer.catalog.by_path.values():
            digest.update(ascii(msgspec.structs.astuple(file.info)).encode())
        digest.update(ascii(tailer.catalog.problems).encode())
    cache = Cache(limits.folder)
    name = ("report", grouping, [tailer.source.places for tailer in session.tailers])
    state = (digest.hexdigest(), session.engine.ledger.window)
    for frame in cache.load(name, state) or ():
        remembered: Report = msgspec.msgpack.decode(frame)
        return remembered
    report = build_report(session.read_once(), grouping)
    with cache.storing(name, state, lambda: all(tailer.repeatable for tailer in session.tailers)) as add:
        add(msgspec.msgpack.encode(report))
    cache.trim(limits.max_bytes)
    return report
