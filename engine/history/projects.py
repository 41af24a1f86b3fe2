"""A scope's projects. A project is a repository, in whichever of its worktrees and subfolders an agent ran."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from agenteye.engine.history.database import Database
from agenteye.engine.model import TaskUpdate
from agenteye.engine.readers import all_clients
from agenteye.engine.repositories import is_home, repository_on_disk, usual_spelling

# Any further folder is placed by its path alone.
MAX_SITES = 50_000
_NESTS = (".worktrees", *(client.worktrees for client in all_clients() if client.worktrees))
_WORKTREE = re.compile("/(?:{})/".format("|".join(map(re.escape, _NESTS))).replace("/", r"[\\/]"))
_BESIDE = re.compile(r"[.-]worktrees[\\/]")
_SITES = (
    "SELECT DISTINCT project, json_extract(facts, '$.checkout'), json_extract(facts, '$.repository'),"
    " json_extract(facts, '$.branch') NOT NULL"
    " FROM (SELECT project, nullif(more, '') AS facts FROM own_task_facts WHERE project != '') LIMIT ?"
)


class _Site(NamedTuple):
    """What one log shows of its folder."""

    folder: str
    checkout: str | None
    remote: int | None
    on_a_branch: bool


class Projects:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._sites: set[_Site] | None = None
        self._settled: dict[str, str] | None = None

    def learn(self, task: TaskUpdate) -> None:
        site = _Site(task.project or "", task.checkout, task.repository, task.branch is not None)
        if site.folder and self._sites is not None and site not in self._sites and len(self._sites) < MAX_SITES:
            self._sites.add(site)
            self._settled = None

    def forget_held(self) -> None:
        self._sites = self._settled = None

    def of(self, folder: str | None) -> str | None:
        """Takes a task's `project`, which is the folder or the name that its log gives."""
        return folder and (self._by_folder().get(folder) or _by_path(folder))

    def matching(self, wanted: str) -> set[str]:
        """Those that a user means by a folder within one, or else by the last parts of a path."""
        known = {usual_spelling(folder): project for folder, project in self._by_folder().items()}
        known |= {project: project for project in known.values()}
        spelt = usual_spelling(wanted)
        if spelt in known:
            return {known[spelt]}
        ending = "/" + spelt.replace("\\", "/")
        for names in ({*known.values()}, known):
            if found := {known[name] for name in names if name.replace("\\", "/").endswith(ending)}:
                return found
        folder = os.path.abspath(os.path.expanduser(wanted))
        here = (folder, os.path.realpath(folder), repository_on_disk(folder)) if os.path.isdir(folder) else ()
        return next(({known[name]} for name in (_by_path(wanted), *here) if name in known), set())

    def names(self) -> list[str]:
        return sorted(set(self._by_folder().values()))

    def _by_folder(self) -> dict[str, str]:
        if self._sites is None:
            self._sites = set(map(_Site._make, self._database.rows(_SITES, MAX_SITES)))
        if self._settled is None:
            self._settled = _settle(sorted(self._sites, key=repr))
        return self._settled


def _settle(sites: list[_Site]) -> dict[str, str]:
    """The disk knows best, then a worktree's path, then the other logs."""
    checkouts = {site.folder: usual_spelling(site.checkout) for site in sites if site.checkout}
    places = {site.folder: checkouts.get(site.folder) or _by_path(site.folder) for site in sites}
    tops = {place for folder, place in places.items() if folder in checkouts or place != usual_spelling(folder)}
    remotes = {places[site.folder]: site.remote for site in sites if site.remote}
    versioned = {*tops, *remotes, *(places[site.folder] for site in sites if site.on_a_branch)}

    def top_of(place: str) -> str:
        beside = [place[: found.start()] for found in _BESIDE.finditer(place)]
        for above in (*_folders_above(place), *beside):
            remote = remotes.get(place)
            if above in versioned and place not in tops and remote in (None, remotes.get(above, remote)):
                place = above
        return place

    # Of the checkouts of one remote, a main one gives the name.
    remote_of = {top_of(place): remote for place, remote in remotes.items()} | remotes
    ranked = sorted(map(top_of, remotes), key=lambda top: ("worktree" in top, top not in tops, len(top), top))
    named = {remote_of[top]: top for top in reversed(ranked)}
    return {folder: named.get(remote_of.get(top := top_of(place), 0), top) for folder, place in places.items()}


def _by_path(folder: str) -> str:
    """Worktrees that are kept inside their repository tell which it is, even once they are gone."""
    folder = usual_spelling(folder)
    outside = _WORKTREE.split(folder)[0]
    return folder if is_home(outside) else outside


def _folders_above(folder: str) -> Iterator[str]:
    """Nearest first."""
    while not is_home(folder := folder[: max(folder.rfind("/"), folder.rfind("\\"), 0)]):
        yield folder
