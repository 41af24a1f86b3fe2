"""The screen's settings, checked before it opens, and the theme that it remembers."""

import contextlib
import json
import os
from typing import NamedTuple

from agenteye.engine.config import Config, config_folder
from agenteye.engine.errors import UsageError
from agenteye.tui.keys import ACTIONS
from agenteye.tui.theme import DEFAULT_THEME, Colours, load_themes


class ScreenSettings(NamedTuple):
    themes: dict[str, Colours]
    theme: str
    # Themes that did not load.
    warnings: list[str]
    config_file: str | None


def screen_settings(config: Config, asked: str | None, config_file: str | None) -> ScreenSettings:
    for action in config.keys:
        if action not in ACTIONS:
            raise UsageError(f"{config_file}: keys.{action} is no action; the help screen (?) lists their names")
        if not all(key.strip() for key in config.keys[action].split(",")):
            raise UsageError(f'{config_file}: keys.{action} needs keys with commas between, such as "x,ctrl+x"')
    themes, broken = load_themes()
    remembered = _remembered(config)
    name = asked or (remembered if remembered in themes else None) or config.theme or DEFAULT_THEME
    if name not in themes:
        raise UsageError(broken.get(name) or f"there is no theme {name!r}; there are {', '.join(themes)}")
    return ScreenSettings(themes, name, list(broken.values()), config_file)


def _memory() -> str:
    return os.path.join(config_folder(), "remembered.json")


def _remembered(config: Config) -> str | None:
    """A choice made on the screen holds until the config's own `theme` is changed."""
    try:
        with open(_memory()) as file:
            memory = json.load(file)
        return str(memory["theme"]) if memory["configured"] == config.theme else None
    except (OSError, ValueError, LookupError, TypeError):
        return None


def remember_theme(name: str, config: Config) -> None:
    with contextlib.suppress(OSError):
        os.makedirs(config_folder(), exist_ok=True)
        with open(_memory(), "w") as file:
            json.dump({"theme": name, "configured": config.theme}, file)
