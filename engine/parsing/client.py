"""What a folder under `engine/readers/` declares, as `CLIENT`, about the program whose logs it reads."""

from collections.abc import Callable, Iterable, Mapping

from msgspec import Struct

MAC_DATA = "~/Library/Application Support"


class Environment:
    """The variables of the machine whose folders are wanted. `~` and globs are left for that machine to expand."""

    def __init__(self, variables: Mapping[str, str]) -> None:
        self._variables = variables

    def get(self, name: str, default: str = "") -> str:
        return (self._variables.get(name) or default).rstrip("/")

    @property
    def data_home(self) -> str:
        return self.get("XDG_DATA_HOME", "~/.local/share")

    @property
    def config_home(self) -> str:
        return self.get("XDG_CONFIG_HOME", "~/.config")


def _no_folders(environment: Environment) -> Iterable[str]:
    return ()


class Index(Struct, frozen=True):
    """A file in which a client lists where else it keeps logs."""

    folder: Callable[[Environment], str]
    name: str
    # The absolute paths in such a file.
    paths_in: Callable[[bytes], Iterable[str]]


class Client(Struct, frozen=True, kw_only=True, eq=False):
    """Every command imports every declaration, so one must not import its readers."""

    # As `client` in JSON. None for a format that any program may write.
    name: str | None
    title: str
    # The names of its readers.
    formats: tuple[str, ...]
    # Those that hold its conversations, in which a lack of calls or of their tokens means that the format has changed.
    chats: tuple[str, ...] = ()
    logs_tokens: bool = True
    # Regular expressions for a record which shows that a model has answered, as any count of output tokens does.
    reply_signs: tuple[bytes, ...] = ()
    # Raised when a fix changes what its readers make of a log. Its logs that survive are then read again.
    version: int = 1
    # Its logs give times without a zone, which are taken to be in ours.
    local_times: bool = False
    # Its records come in any order, so the latest state counts and not the last one written.
    unordered: bool = False

    # Its default sources, and the variables besides XDG's that move them.
    folders: Callable[[Environment], Iterable[str]] = _no_folders
    variables: tuple[str, ...] = ()
    index: Index | None = None
    # Regular expressions for how the path of one of its SQLite databases ends, without the extension.
    databases: tuple[str, ...] = ()

    # Regular expressions for the rest of a path that lies in its own folder, from that folder's end on.
    home_marks: tuple[str, ...] = ()
    # A regular expression for the name that its own folder usually has.
    home_name: str | None = None
    # Within that folder: where nothing is opened, and where a file in no known format is no plain log.
    side_folders: tuple[str, ...] = ()
    log_folders: tuple[str, ...] = ()
    # Regular expressions for how the path of a log ends whose extension is usually no log's.
    log_names: tuple[str, ...] = ()
    # Names of folders that are never entered, wherever they are.
    unwalked: tuple[str, ...] = ()
    # Regular expressions. A file's whole name, in lower case, that means credentials or settings;
    private_names: tuple[str, ...] = ()
    # a part of a path that means the same, so that not even a file that the user names is opened;
    private_paths: tuple[str, ...] = ()
    # one that means a side file; and others that are not opened, each with the reason.
    side_files: tuple[str, ...] = ()
    unopened: tuple[tuple[str, str], ...] = ()

    # The folder within a repository where it makes worktrees.
    worktrees: str | None = None
    # The words of the command that reopens a conversation, run in its folder. A word "{id}" is the task's
    # `session`, or else its id as the log wrote it.
    resume: tuple[str, ...] = ()

    # What its process runs, without folder or extension: an executable, a script, or the package of an `index.js`.
    # With these its processes are paired with its logs. `live.PROBE` in its folder, if there is one, knows better.
    programs: tuple[str, ...] = ()
    # The key, as tmux names it, that ends its turn and can approve nothing.
    stop_key: str | None = None

    # The program measures its own spans, and may call a model in any way it likes. Other logs are chats.
    traced: bool = False
    # The formats in which a model call is a span from its start, so that an agent with none open is not thinking.
    opens_model_calls: tuple[str, ...] = ()
    # The formats in which a call is logged only once it has run, so that a wait for approval looks like thinking.
    logs_calls_late: tuple[str, ...] = ()
    # It holds the models that match to this window unless asked for their larger one, and does not log which it chose.
    smaller_window: int | None = None
    held_models: str | None = None
