"""Write databases as the clients do. Times are seconds after `base`."""

import json
import sqlite3
from itertools import count
from pathlib import Path

from tests.support import T0

MODEL = "claude-sonnet-4-5"
# Of 1,000 input and 100 output tokens.
CALL_USD = 0.0045


class Writer:
    schema = ""

    def __init__(self, path, base=T0):
        self.path, self.base, self._ids = Path(path), base, count()
        self.path.parent.mkdir(parents=True, exist_ok=True)
        new = not self.path.exists()
        self.connection = sqlite3.connect(path, isolation_level=None, timeout=0)
        self.connection.executescript("PRAGMA foreign_keys = ON; PRAGMA synchronous = OFF")
        if new:
            self.connection.executescript(Path(__file__).with_name(self.schema).read_text())

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.connection.close()

    def run(self, sql, *values):
        return self.connection.execute(sql, values).fetchall()

    def put(self, table, **row):
        """In place, if the id is there."""
        updates = ", ".join(f"{name} = excluded.{name}" for name in row if "created" not in name)
        marks = ", ".join("?" * len(row))
        self.run(
            f"INSERT INTO {table} ({', '.join(row)}) VALUES ({marks}) ON CONFLICT DO UPDATE SET {updates}",
            *row.values(),
        )
        return row["id"]

    def new_id(self, kind, at):
        return f"{kind}_{int((self.base + at) * 1000):x}{next(self._ids):06}"


def tokens(fresh=1000, output=100, reasoning=0, read=0, write=0):
    return {"input": fresh, "output": output, "reasoning": reasoning, "cache": {"read": read, "write": write}}


class OpenCode(Writer):
    schema = "opencode.sql"

    def ms(self, at):
        return round((self.base + at) * 1000)

    def session(self, identity, at=0, title="New session - 2026-03-20T10:00:00.000Z", **more):
        return self.put("session", id=identity, title=title, time_created=self.ms(at), time_updated=self.ms(at), **more)

    def message(self, session, identity, at, changed, **data):
        times = {"time_created": self.ms(at), "time_updated": self.ms(changed)}
        text = json.dumps(data, separators=(",", ":"))
        return self.put("message", id=identity or self.new_id("msg", at), session_id=session, data=text, **times)

    def part(self, message, at, identity=None, **data):
        ((session,),) = self.run("SELECT session_id FROM message WHERE id = ?", message)
        times = {"time_created": self.ms(at), "time_updated": self.ms(at)}
        identity = identity or self.new_id("prt", at)
        return self.put("part", id=identity, message_id=message, session_id=session, data=json.dumps(data), **times)

    def prompt(self, session, at, text="Fix the cart"):
        message = self.message(session, None, at, at, role="user", time={"created": self.ms(at)})
        self.part(message, at, type="text", text=text)
        return message

    def begin(self, session, turn, at):
        """A reply that is under way."""
        fields = {"role": "assistant", "parentID": turn, "modelID": MODEL, "providerID": "anthropic", "cost": 0}
        message = self.message(session, None, at, at, **fields, tokens=tokens(0, 0), time={"created": self.ms(at)})
        self.part(message, at, type="step-start")
        return message

    def tool(self, message, at, name, arguments, status="completed", identity=None, **state):
        times = {"start": self.ms(at)} | ({} if status == "running" else {"end": self.ms(at + 0.5)})
        state = {"status": status, "input": arguments, "time": times, **state}
        return self.part(message, at, identity, type="tool", tool=name, callID="call_0", state=state)

    def amend(self, message, at, **fields):
        ((session, text),) = self.run("SELECT session_id, data FROM message WHERE id = ?", message)
        data = json.loads(text) | fields
        data["time"]["completed"] = self.ms(at)
        return self.message(session, message, at, at, **data)

    def finish(self, message, at, text=None, used=None, cost=CALL_USD, **fields):
        if text:
            self.part(message, at, type="text", text=text, time={"start": self.ms(at), "end": self.ms(at)})
        used = used or tokens()
        self.part(message, at, type="step-finish", tokens=used, cost=cost)
        self.run(
            "UPDATE session SET cost = cost + ? WHERE id = (SELECT session_id FROM message WHERE id = ?)", cost, message
        )
        return self.amend(
            message, at, **{"tokens": used, "cost": cost, "finish": "stop" if text else "tool-calls"} | fields
        )

    def turn(self, session, at, text="Fix the cart"):
        """A prompt, a call that runs a command, and a call that answers."""
        turn = self.prompt(session, at, text)
        first = self.begin(session, turn, at + 1)
        self.tool(first, at + 2, "bash", {"command": f"make {at}"}, output="3 passed", metadata={"exit": 0})
        self.finish(first, at + 3)
        return self.finish(self.begin(session, turn, at + 4), at + 5, "It is fixed.")

    def fork(self, original, identity, at):
        self.session(
            identity, at, "Cart (fork #1)", cost=self.run("SELECT cost FROM session WHERE id = ?", original)[0][0]
        )
        copies = "SELECT id || ?2, ?2, time_created, ?3, data FROM message WHERE session_id = ?1"
        self.run(f"INSERT INTO message {copies}", original, identity, self.ms(at))
        copies = "SELECT id || ?2, message_id || ?2, ?2, ?3, ?3, data FROM part WHERE session_id = ?1"
        self.run(f"INSERT INTO part {copies}", original, identity, self.ms(at))
        return identity


class Crush(Writer):
    schema = "crush.sql"

    def session(self, identity, at=0, title="New Session", **more):
        now = int(self.base + at)
        return self.put("sessions", id=identity, title=title, created_at=now, updated_at=now, **more)

    def message(self, session, at, role, *parts, identity=None, finish=None, **more):
        """A part is its type and data."""
        now = int(self.base + at)
        ending = [("finish", finish if isinstance(finish, dict) else {"reason": finish})] if finish else []
        text = json.dumps([{"type": kind, "data": data} for kind, data in (*parts, *ending)], separators=(",", ":"))
        row = {"session_id": session, "role": role, "parts": text, "model": MODEL if role == "assistant" else ""}
        times = {"created_at": now, "updated_at": now, "finished_at": now if finish and role == "assistant" else None}
        return self.put("messages", id=identity or self.new_id("m", at), **row, **times, **more)

    def prompt(self, session, at, text="Fix the cart"):
        return self.message(session, at, "user", ("text", {"text": text}), finish="stop")

    def answer(self, session, at, text="It is fixed."):
        return self.message(session, at, "assistant", ("text", {"text": text}), finish="end_turn")

    def result(self, session, at, name, content, call="c0", is_error=False, **metadata):
        notes = json.dumps(metadata, separators=(",", ":")) if metadata else ""
        data = {"tool_call_id": call, "name": name, "content": content, "is_error": is_error, "metadata": notes}
        return self.message(session, at, "tool", ("tool_result", data), finish="stop")


def tool_call(name, call="c0", **arguments):
    return "tool_call", {"id": call, "name": name, "input": json.dumps(arguments), "finished": True}
