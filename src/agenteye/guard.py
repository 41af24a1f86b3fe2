"""What an installed hook runs: `python -m agenteye.guard CLIENT prompt|tool|status-line [CONFIG]`.

Settings files hold this command, so it must keep working. Whatever goes wrong, the agent goes on.
"""

import gc
import json
import os
import sys


def main(client: str, what: str, config: str | None = None) -> None:
    from agenteye.engine.probing.hooks import hooks_of

    hooks, given = hooks_of(client), json.loads(sys.stdin.buffer.read())
    if hooks and hooks.status_line and what == "status-line":
        from agenteye.engine.guard.spool import leave

        leave("reading", client, hooks.status_line[1](given))
    elif hooks:
        from agenteye.engine.guard.verdict import answer

        if reply := answer(client, hooks, what, given, config):
            print(json.dumps(reply), flush=True)


if __name__ == "__main__":
    gc.disable()  # it lives for a tenth of a second, and a tool call waits for it
    try:
        main(*sys.argv[1:])
    except Exception:
        sys.excepthook(*sys.exc_info())
    os._exit(0)
