"""Makes a large history for the benchmark out of real Claude Code logs, by copying them with new ids."""

import argparse
import hashlib
import re
from itertools import count
from pathlib import Path

_ID = re.compile(
    rb"[0-9a-f]{8}(?=(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"  # the first group of a UUID
    rb"|(?:(?<=msg_)|(?<=req_)|(?<=toolu_))\w{12,}"
)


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
            written += path.write_bytes(renamed(data, copy))
        if written >= options.mb * 1e6:
            return


if __name__ == "__main__":
    main()
