"""What the history's tests share: logs that have settled, and the part of a report that must not vary."""

import os
import time
from pathlib import Path

from agenteye.engine.config import Cache, Config
from agenteye.engine.history.location import history_path
from tests.support import T0, append, report_of

NOW = T0 + 86_400


def settled(path, *records, age=100):
    """Only a log that has been still for a moment is taken to be complete."""
    os.utime(append(path, *records), (time.time() - age,) * 2)
    return path


def conversation(name, calls=2, said="Fix the cart", project="/shop", first=0):
    """A Claude Code transcript. Each call costs 1,000 input tokens and runs a command that fails."""
    for number in range(first, first + calls):
        at = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(T0 + 60 * number))
        common = {"sessionId": name, "timestamp": at, "cwd": project, "version": "2.1.358", "parentUuid": None}
        use = {"type": "tool_use", "id": f"toolu_{name}{number}", "name": "Bash", "input": {"command": f"echo {said}"}}
        reply = {"id": f"msg_{name}{number}", "role": "assistant", "model": "claude-sonnet-4-5", "content": [use]}
        reply["usage"] = {"input_tokens": 1000, "output_tokens": 10}
        result = {"type": "tool_result", "tool_use_id": use["id"], "content": f"EACCES: {said}", "is_error": True}
        for part, (kind, message) in enumerate(
            [("user", {"role": "user", "content": said}), ("assistant", reply), ("user", {"content": [result]})]
        ):
            yield {"type": kind, "uuid": f"{name}-{number}-{part}", **common, "message": message}


def essence(report):
    return {key: report[key] for key in ("totals", "by_model", "tasks", "alerts", "patterns", "runs", "unread_lines")}


def kept(*sources, **options):
    return essence(report_of(*sources, now=NOW, **options))


def afresh(*sources):
    return essence(report_of(*sources, now=NOW, config=Config(cache=Cache(enabled=False))))


def calls_in(*sources, **options):
    return report_of(*sources, **options)["totals"]["model_calls"]


def stored_bytes():
    """All that is in the data folder."""
    return b"".join(path.read_bytes() for path in Path(history_path()).parent.rglob("*") if path.is_file())
