"""Makes a large history for the benchmark out of real Claude Code logs, by copying them with new ids and times."""

import argparse
import hashlib
import re
from datetime import datetime, timedelta
from itertools import count
from pathlib import Path

_ID = re.compile(
    rb"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"  # the first group of a UUID
    rb"|(?:(?<=msg_)|(?<=req_)|(?<=toolu_))\w{12,}"
)
_TIME = re.compile(rb'(?<="timestamp":")\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d')
# Copies that ran at the same moments would all be in conflict over the same files.
_APART = timedelta(days=3, hours=7)


def shifted(data, copy):
    def earlier(match):
        return (datetime.fromisoformat(match[0].decode()) - copy * _APART).isoformat().encode()

    return _TIME.sub(earlier, data)


def renamed(data, copy):
    def new_id(match):
        return hashlib.sha512(b"%d %s" % (copy, match[0])).hexdigest()[: len(match[0])].encode()

    return _ID.sub(new_id, data)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("history", type=Path, help="the folder to fill")
    parser.add_argument("logs", type=Path, nargs="+", help="folders that hold a projects/ folder")
    parser.add_argument("--mb", type=float, default=1000)
    options = parser.parse_args()
    files = [
        (bytes(path.relative_to(folder)), path.read_bytes())
        for folder in options.logs
        for path in sorted(folder.glob("projects/**/*.jsonl"))
    ]
    if not any(data for _, data in files):
        parser.error("no transcript was found")
    written = 0
    for copy in count():
        for name, data in files:
            first, _, rest = renamed(name, copy).decode().removeprefix("projects/").partition("/")
            path = options.history / "logs" / "projects" / f"{first}-{copy}" / rest
            path.parent.mkdir(parents=True, exist_ok=True)
            written += path.write_bytes(shifted(renamed(data, copy), copy))
        if written >= options.mb * 1e6:
            return


if __name__ == "__main__":
    main()
