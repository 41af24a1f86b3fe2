"""How long after a real client changes state `agenteye watch` says so, here and over ssh on loopback.

Needs what tests/live needs. Each delay runs from the key, the process's end, or the client's screen showing the change.
"""

import contextlib
import sys
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent.parent))

from tests.live.rig import ASKS, CLIENTS, Stage, eventually


def delays(stage, client):
    watches = (stage.watch(), stage.watch("box:", *stage.ssh()))

    def since(name, pattern):
        began = time.time()
        return name, [max(watch.says(pattern) - began, 0) for watch in watches]

    pane = stage.launch(client)
    stage.shows(pane, stage.ready[client.split()[0]])
    if client == "gemini":  # it has no id before it begins its log
        eventually(lambda: list(stage.home.glob(".gemini/tmp/*/chats/*")), bool)
    yield since("opened", "waiting")
    stage.rig.ready(client.split()[0], pane)
    stage.rig.type(pane, "Please do rig:finished now")
    stage.shows(pane, "All done here")
    yield since("waiting", "waiting.*All done here")
    stage.rig.type(pane, "Please do rig:gated now")
    stage.shows(pane, ASKS)
    yield since("blocked", "blocked.*slow.sh")
    time.sleep(2)
    stage.tmux("send-keys", "-t", pane, "Enter")
    yield since("approved", "working.*slow.sh")
    stage.kill(pane)
    yield since("killed", "stalled.*Process gone")
    pane = stage.start(client, "finished")
    stage.rig.type(pane, "/exit" if client == "claude" else "/quit")
    eventually(lambda: stage.rig.describe(pane)["pids"], lambda pids: not pids)
    yield since("exited", "  Done")


for client in sys.argv[1:] or CLIENTS:
    with contextlib.closing(Stage()) as stage:
        print(client, *(f"{name} {here:.1f}/{there:.1f} s" for name, (here, there) in delays(stage, client)), sep="  ")
