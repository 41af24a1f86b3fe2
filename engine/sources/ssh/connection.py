"""One attempt to reach a host, from starting ssh to knowing which of its paths to read."""

import threading
from collections.abc import Callable

from agenteye.engine.errors import reason_of
from agenteye.engine.sources.defaults import VARIABLES, default_roots
from agenteye.engine.sources.source import Root
from agenteye.engine.sources.ssh.client import Client, is_lasting
from agenteye.engine.sources.ssh.link import Link, LinkDown
from agenteye.engine.sources.ssh.python_remote import PythonRemote, launcher, paths_in
from agenteye.engine.sources.ssh.remote import Remote
from agenteye.engine.sources.ssh.shell_remote import ShellRemote


class Connection:
    """It proceeds on a thread of its own. Once it is `settled`, it has either a `remote` or a `cause`."""

    def __init__(self, client: Client, paths: list[str], prompts: bool, wake: Callable[..., None]) -> None:
        """An empty path stands for the default folders. `wake` is called with changed paths, or with none."""
        self.settled = threading.Event()
        self.remote: Remote | None = None
        self.roots: list[Root] = []
        # The required roots at which there is nothing to read, with why.
        self.missing: dict[str, str] = {}
        # Trying again is unlikely to help until the user has changed something.
        self.lasting = False
        self._client, self._paths, self._prompts, self._wake = client, paths, prompts, wake
        self._link: Link | None = None
        self._failure: str | None = None
        self._lock = threading.Lock()
        threading.Thread(target=self._attempt, name="ssh login", daemon=True).start()

    @property
    def cause(self) -> str | None:
        """Why it failed, or has since ended."""
        return self._failure or (self.remote.link.cause if self.remote else None)

    def close(self, cause: str = "the connection was closed") -> None:
        with self._lock:
            self._failure = self.cause or cause
        if self._link:
            self._link.close()

    def _attempt(self) -> None:
        try:
            while self.remote is None:
                try:
                    self.remote = self._handshake()
                except LinkDown as error:
                    if not self._client.drop_unknown_option(str(error)):
                        self.lasting |= is_lasting(str(error))
                        self.close(str(error))
                        return
        finally:
            if self.remote is None:
                self.close("the handshake failed")
            self.settled.set()
            self._wake()

    def _handshake(self) -> Remote:
        link = self._start_link()
        # One line, so that the shell has read all of it before Python takes over its stdin.
        greeting = link.ask(f"{launcher(link.marker)}; printf '\\n%s sh\\n' {link.marker}\n".encode())
        remote = (PythonRemote if link.await_reply(greeting, patient=True).kind == "python" else ShellRemote)(link)
        link.keep_alive()
        roots = [Root(path) for path in self._paths if path]
        if "" in self._paths:
            roots += default_roots(remote.environment(VARIABLES))
        absolute = remote.absolute([root.path for root in roots])
        self.roots = [Root(path, root.optional) for path, root in zip(absolute, roots, strict=False)]
        self.missing = missing_among(remote, [root.path for root in self.roots if not root.optional])
        return remote

    def _start_link(self) -> Link:
        command = self._client.command(self._prompts)
        with self._lock:
            if self._failure:
                raise LinkDown(self._failure)
            try:
                self._link = Link(command, self._prompts, lambda news: self._wake(*(paths_in(news) if news else ())))
            except OSError as error:
                self.lasting = True
                raise LinkDown(f"cannot run {command[0]}: {reason_of(error)}") from None
            return self._link


def missing_among(remote: Remote, paths: list[str]) -> dict[str, str]:
    return {path: why for path, why in zip(paths, remote.missing(paths), strict=False) if why} if paths else {}
