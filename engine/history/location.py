"""Where the history is, and opening it."""

import contextlib
import os
import time
from collections.abc import Callable

from agenteye.engine.config import cache_folder, data_folder
from agenteye.engine.errors import HistoryError, reason_of
from agenteye.engine.history.database import Database
from agenteye.engine.history.schema import migrate

_CACHE_MB = 6
_MIN_FREE_BYTES = 256 << 20
_NETWORK_SYSTEMS = ("nfs", "cifs", "smb", "afpfs", "afs", "webdav", "davfs", "sshfs", "ceph", "lustre", "gluster", "9p")


def history_path() -> str:
    return os.path.join(data_folder(), "history.db")


def usable_history(durable: bool, notify: Callable[[str], None]) -> Database:
    """The history if it is wanted and can be used, or else a temporary one."""
    for _ in range(2 if durable else 0):
        try:
            return open_history()
        except HistoryError as error:
            notice, replaced = give_up(error)
            notify(notice)
            if not replaced:
                break
    return temporary_history()


def give_up(error: HistoryError) -> tuple[str, bool]:
    """Sets a damaged history aside. Returns what to tell the user, and whether a new one can take its place."""
    if error.path and error.damaged:
        with contextlib.suppress(OSError):
            return f"the history is damaged ({error.reason}); it is kept as {_set_aside(error.path)}", True
    return f"{error}; answering from the logs alone", False


def open_history() -> Database:
    """Raises `HistoryError`."""
    path = history_path()
    try:
        os.makedirs(os.path.dirname(path), 0o700, exist_ok=True)
        if system := _network_system(os.path.dirname(path)):
            raise HistoryError(path, f"SQLite is not safe on a network drive ({system}); set XDG_DATA_HOME")
        # Only if it is missing: closing any descriptor of the file would drop this process's locks on it.
        with contextlib.suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL, 0o600))
            _remove_old_cache()
        if not os.access(path, os.W_OK):
            raise HistoryError(path, "it is read-only")
    except OSError as error:
        raise HistoryError(path, reason_of(error)) from None
    return _prepared(Database(path), "synchronous = NORMAL", "secure_delete = ON", "wal_autocheckpoint = 4000")


def temporary_history() -> Database:
    """Its pages reach the disk only when they overflow. With no room there, it grows in memory instead."""
    roomy = _has_temporary_room()
    settings = ("journal_mode = OFF", "synchronous = OFF", "secure_delete = OFF", f"cache_spill = {int(roomy)}")
    return _prepared(Database(None), *settings)


def _remove_old_cache() -> None:
    """Release 0.1 kept summaries there, which `history forget` would not reach."""
    import shutil

    shutil.rmtree(os.path.join(cache_folder(), "batches"), ignore_errors=True)


def _prepared(database: Database, *settings: str) -> Database:
    try:
        for setting in (*settings, f"cache_size = {-_CACHE_MB * 1024}", f"journal_size_limit = {4 << 20}"):
            database.rows(f"PRAGMA {setting}")
        migrate(database)
    except BaseException:
        database.close()
        raise
    return database


def _set_aside(path: str) -> str:
    """Moves a damaged history out of the way, with the files that belong to it. Returns its new name."""
    name = f"{path}.damaged-{time.strftime('%Y%m%d-%H%M%S')}-{os.getpid()}"
    for suffix in ("-wal", "-shm", ""):
        with contextlib.suppress(FileNotFoundError):
            os.rename(path + suffix, name + suffix)
    return name


def _has_temporary_room() -> bool:
    folders = (os.environ.get("SQLITE_TMPDIR"), os.environ.get("TMPDIR"), "/var/tmp", "/usr/tmp", "/tmp")
    folder = next((folder for folder in folders if folder and os.access(folder, os.W_OK | os.X_OK)), None)
    if not hasattr(os, "statvfs"):
        return True
    return folder is not None and (disk := os.statvfs(folder)).f_bavail * disk.f_frsize >= _MIN_FREE_BYTES


def _is_on_the_root_drive(folder: str) -> bool:
    return os.stat(folder).st_dev == os.stat(os.path.abspath(os.sep)).st_dev


def _network_system(folder: str) -> str | None:
    folder = os.path.realpath(folder)
    if folder.startswith("\\\\"):
        return "a Windows share"
    if _is_on_the_root_drive(folder):
        return None  # which spares most starts the list of mounts
    import psutil

    inside = os.path.join(folder, "")
    mounts = (each for each in psutil.disk_partitions(all=True) if inside.startswith(os.path.join(each.mountpoint, "")))
    mount = max(mounts, key=lambda each: len(each.mountpoint), default=None)
    remote = mount and (
        mount.fstype.removeprefix("fuse.").startswith(_NETWORK_SYSTEMS) or "remote" in mount.opts.split(",")
    )
    return mount.fstype if mount and remote else None
