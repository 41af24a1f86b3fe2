"""Made-up logs in three formats, and a writer that splits and rotates them at random."""

import itertools
import json
import shutil
from datetime import UTC, datetime

from tests.support import T0, span


def stamp(seconds):
    return datetime.fromtimestamp(T0 + seconds, UTC).isoformat()


def call(number, run="r", **options):
    """Our own events for one model call of 10 tokens in and 1 out."""
    usage = {"input_tokens": 10, "output_tokens": 1}
    return span("model", f"m{number}", number, number + 1, run=run, model="gpt-4o", usage=usage, **options)


def own_log(random, calls):
    yield from span("agent", "root", 0, None, parent=None)
    for number in range(calls):
        usage = {"input_tokens": random.randrange(900), "output_tokens": random.randrange(90)}
        yield from span("model", f"m{number}", number, number + 0.5, model="gpt-4o", usage=usage)
        status = random.choice(["ok", "ok", "error"])
        yield from span(
            "tool", f"t{number}", number + 0.5, number + 1, status=status, output="é" * random.randrange(99)
        )


def claude_log(random, calls):
    for number in range(calls):
        common = {"sessionId": "claude-1", "timestamp": stamp(number), "cwd": "/shop", "version": "2.1.358"}
        use = {"type": "tool_use", "id": f"toolu_{number:024}", "name": "Bash", "input": {"command": f"ls {number}"}}
        usage = {"input_tokens": random.randrange(900), "cache_read_input_tokens": random.randrange(9000)}
        for row, block in enumerate(({"type": "text", "text": "Looking…"}, use), 1):  # one call, with growing counts
            message = {"id": f"msg_{number:024}", "role": "assistant", "model": "claude-sonnet-4-5", "content": [block]}
            message["usage"] = {**usage, "output_tokens": 20 * row}
            ids = {"uuid": f"a{number}-{row}", "parentUuid": None, "requestId": f"req_{number:024}"}
            yield {"type": "assistant", **ids, **common, "message": message}
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": "ok", "is_error": random.random() < 0.3}
        message = {"role": "user", "content": [result]}
        yield {"type": "user", "uuid": f"u{number}", "parentUuid": f"a{number}-2", **common, "message": message}


def codex_log(random, calls):
    """With running totals alone, so that its calls can be counted only by reading it in order."""

    def row(kind, seconds, **payload):
        return {"timestamp": stamp(seconds), "type": kind, "payload": payload}

    yield row("session_meta", 0, id="0199aaaa-bbbb-7ccc-8ddd-eeeeeeeeeeee", cwd="/shop", source="exec")
    yield row("turn_context", 0, model="gpt-5")
    total = {"input_tokens": 0, "output_tokens": 0}
    for number in range(1, calls + 1):
        last = {"input_tokens": random.randrange(1, 900), "output_tokens": random.randrange(1, 90)}
        total = {kind: total[kind] + last[kind] for kind in total}
        yield row("response_item", number, type="function_call", name="shell", call_id=f"c{number}", arguments="{}")
        for _ in range(random.choice([1, 1, 2])):
            yield row(
                "event_msg", number, type="token_count", info={"total_token_usage": total, "last_token_usage": last}
            )
        yield row("response_item", number, type="function_call_output", call_id=f"c{number}", output="done")


LOGS = {"own": own_log, "claude": claude_log, "codex": codex_log}


def encoded(records):
    return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records).encode()


def rotate(path, how):
    """As logrotate does it, by "rename" or by "copy"."""
    parts = [
        path.with_name(f"{path.name}.{age}") for age in range(1, len(list(path.parent.glob(f"{path.name}.*"))) + 2)
    ]
    for older, newer in zip(parts[::-1], parts[-2::-1], strict=False):
        newer.rename(older)
    if how == "rename":
        path.rename(parts[0])
    else:
        shutil.copyfile(path, parts[0])
    path.write_bytes(b"")


class Scribbler:
    """Writes a log in pieces that end anywhere, even inside a character, and now and then rotates it."""

    def __init__(self, path, data, random, pieces, rotations=("rename", "copy")):
        self._path, self._random, self._rotations = path, random, rotations
        cuts = [0, *sorted(random.sample(range(1, len(data)), pieces - 1)), len(data)]
        self._pieces = [data[start:end] for start, end in itertools.pairwise(cuts)][::-1]
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def __bool__(self):
        return bool(self._pieces)

    def step(self):
        piece = self._pieces.pop()
        # No record is left in three files: a rotation comes only after a piece that holds a line's end.
        rotating = b"\n" in piece and self._random.random() < 0.25
        split = piece.rindex(b"\n") + 1 if rotating and self._random.random() < 0.5 else len(piece)
        self._append(piece[:split])
        if rotating:
            rotate(self._path, self._random.choice(self._rotations))
        self._append(piece[split:])

    def _append(self, data):
        with self._path.open("ab") as file:
            file.write(data)


def scribblers(folder, random, calls, pieces):
    """A writer for each format, and the same logs written whole in a folder beside theirs."""
    whole = folder.with_name(f"{folder.name}-whole")
    whole.mkdir()
    writers = []
    for name, log in LOGS.items():
        data = encoded(log(random, calls))
        (whole / f"{name}.jsonl").write_bytes(data)
        writers.append(Scribbler(folder / f"{name}.jsonl", data, random, pieces))
    return writers, whole
