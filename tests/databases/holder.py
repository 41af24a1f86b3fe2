"""Another process that has a database open, since locks and shared memory work otherwise within one."""

import contextlib
import subprocess
import sys

_SCRIPT = """
import sqlite3, sys
connection = sqlite3.connect(sys.argv[1], isolation_level=None, timeout=0)
for line in sys.stdin:
    connection.execute(line).fetchall()
    print(flush=True)
"""


@contextlib.contextmanager
def holding(path):
    """Gives a function that runs a statement there."""
    pipe = subprocess.PIPE
    with subprocess.Popen([sys.executable, "-c", _SCRIPT, path], stdin=pipe, stdout=pipe, text=True) as process:

        def run(statement):
            print(statement, file=process.stdin, flush=True)
            assert process.stdout.readline()

        run("SELECT count(*) FROM sqlite_master")
        yield run


def state_of(folder):
    return folder.stat().st_mtime_ns, {
        path.name: (path.stat().st_mtime_ns, path.read_bytes()) for path in folder.iterdir()
    }
