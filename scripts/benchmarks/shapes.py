"""Logs of the shapes that invite quadratic work. Each function gives the events for a size."""

import random

T0 = 1_774_000_800


def event(kind, /, seconds, identity, run="r", **fields):
    return {"agenteye": 1, "type": kind, "ts": T0 + seconds, "run": run, "id": identity, **fields}


def crowd(count, claim, apart=0.0):
    """Sub-agents of one root, which work side by side unless they start over five seconds `apart`."""
    starts = [number * (apart or 1 / count) for number in range(count)]
    yield event("start", 0, "root", kind="agent", name="root")
    for number, at in enumerate(starts):
        paths = [claim.format(number)]
        yield event("start", at, f"a{number}", parent="root", kind="agent", name=f"w{number}", paths=paths)
    yield from (event("end", at + 5, f"a{number}") for number, at in enumerate(starts))
    yield event("end", starts[-1] + 9, "root")


def editors(count):
    yield from crowd(count, "docs/{}.md")
    for number in range(count):
        at, edit = 2 + number / count, {"file_path": "/src/app.py", "content": ""}
        yield event("start", at, f"t{number}", parent=f"a{number}", kind="tool", name="Write", input=edit)
        yield event("end", at, f"t{number}")


def chain(depth, ended=True, **fields):
    """Each agent makes one call and starts the next."""
    yield event("start", 0, "0", kind="agent", name="root")
    for level in range(1, depth):
        yield event("start", level, str(level), parent=str(level - 1), kind="agent", name=f"n{level}", **fields)
        yield event("start", level, f"m{level}", parent=str(level), kind="model", name="chat")
        yield event("end", level + 0.4, f"m{level}", model="gpt-4o", usage={"input_tokens": 100, "output_tokens": 10})
    yield from (event("end", 2 * depth - level, str(level)) for level in reversed(range(depth)) if ended)


def runs(count):
    chance = random.Random(1)
    for number in range(count):
        at, run = number * 9, f"r{number}"
        yield event("start", at, "root", run, kind="agent", name="job")
        for step in range(3):
            yield event("start", at + step, f"t{step}", run, parent="root", kind="tool", name="fetch", input=[step])
            yield event("end", at + step + 0.9, f"t{step}", run, output=chance.randbytes(2000).hex())
        yield event("end", at + 4, "root", run)


def one_result(kilobytes):
    yield event("start", 0, "root", kind="agent", name="job")
    for step, lines in enumerate((kilobytes * 1000 // 44, 1, 1)):
        text = "the token is a key to pass, see http://x/y \n" * lines
        yield event("start", step, f"t{step}", parent="root", kind="tool", name="fetch", input=[step])
        yield event("end", step + 0.9, f"t{step}", output=text, status="error" if step == 0 else "ok")
    yield event("end", 4, "root")
