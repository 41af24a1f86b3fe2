"""Run with the Python of an environment that has agenteye installed, away from the checkout."""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import agenteye
from agenteye.engine.config import Config
from agenteye.engine.demo.player import DemoSource
from agenteye.engine.monitor import Monitor
from agenteye.engine.session import Session
from agenteye.engine.sources.otlp_bodies import PROTOBUF, convert
from agenteye.tui.app import MonitorApp
from agenteye.tui.settings import screen_settings


def command(*arguments):
    return subprocess.run(
        [Path(sys.executable).with_name("agenteye"), *arguments], capture_output=True, check=True
    ).stdout


async def open_the_screen():
    with Session([DemoSource()], Config()) as session:
        monitor = Monitor(session)
        app = MonitorApp(monitor, screen_settings(session.config, "dark", None))
        async with app.run_test() as pilot, asyncio.timeout(60):
            while not app.main.flame.outline:
                await pilot.pause(0.1)
        monitor.stop()


assert Path(agenteye.__file__).is_relative_to(sys.prefix), agenteye.__file__
with tempfile.TemporaryDirectory() as home:
    os.environ |= {"HOME": home, "XDG_CONFIG_HOME": home, "XDG_CACHE_HOME": home, "XDG_DATA_HOME": home}
    recording = os.path.join(home, "demo.jsonl")
    assert b"ALERT" in command("demo", "--plain", "--speed", "50", "--record", recording)
    assert json.loads(command("report", recording, "--json"))["totals"]["cost_usd"] > 0
    assert json.loads(command("scan", recording, "--json"))["runs"]
    # What the decoder raises for a damaged line depends on its version.
    damaged = Path(home, "damaged.jsonl")
    damaged.write_bytes(Path(recording).read_bytes() + b'{"agenteye": 1, oops}\n')
    assert json.loads(command("report", damaged, "--json"))["unread_lines"] == 1
    assert command("flame", recording, "--format", "png").startswith(b"\x89PNG")
    assert convert("traces", b"\n\x04\x12\x02\x12\x00", PROTOBUF).lines
    asyncio.run(open_the_screen())
print(f"The installed package works on Python {sys.version.split()[0]}.")
