"""Themes, remapped keys, ASCII and no colour."""

import re

import pytest

from agenteye.tui.theme import load_themes
from tests.support import ROOT, append, run_cli

WHITE_PAPER = "48;2;252;251;248"


def luminance(colour):
    channels = [int(colour[index : index + 2], 16) / 255 for index in (1, 3, 5)]
    linear = [value / 12.92 if value <= 0.04045 else ((value + 0.055) / 1.055) ** 2.4 for value in channels]
    return 0.2126 * linear[0] + 0.7152 * linear[1] + 0.0722 * linear[2]


@pytest.mark.parametrize(("name", "ratio"), [("dark", 4), ("light", 4), ("contrast", 5.4)])
def test_text_is_readable_also_under_the_cursor(name, ratio):
    colours = load_themes()[0][name]
    for role in ("foreground", "muted", "accent", "good", "warning", "error", "model", "tool"):
        for ground in (colours.background, colours.cursor):
            dim, bright = sorted(luminance(colour) + 0.05 for colour in (getattr(colours, role), ground))
            assert bright / dim >= ratio, role


def test_the_theme_is_remembered(terminal, logs):
    terminal.start("watch", logs, before="COLORTERM=truecolor").shows("Helper")
    assert "48;2;" not in terminal.screen(colours=True)  # the terminal's own colours, to begin with
    terminal.press("t", "t").shows("Theme: light")
    terminal.press("q").shows("exit=0")
    terminal.start("watch", logs, before="COLORTERM=truecolor").shows("Helper")
    assert WHITE_PAPER in terminal.screen(colours=True)


def test_a_users_theme_loads_and_a_broken_one_is_named(terminal, logs, scratch_home):
    folder = scratch_home / ".config" / "agenteye" / "themes"
    append(folder / "mine.toml", (ROOT / "themes" / "dark.toml").read_text().replace("#14171c", "#010203"))
    append(folder / "odd.toml", (ROOT / "themes" / "dark.toml").read_text().replace("#14171c", "mauve"))
    refused = run_cli("watch", logs, "--theme", "odd")
    assert (refused.returncode, "odd.toml" in refused.stderr, "background" in refused.stderr) == (2, True, True)
    terminal.start("watch", logs, "--theme", "mine", before="COLORTERM=truecolor", size=(220, 40))
    terminal.shows("Helper", "odd.toml")
    assert "48;2;1;2;3" in terminal.screen(colours=True)


def test_keys_can_be_remapped_and_the_help_follows(terminal, logs, tmp_path):
    config = append(tmp_path / "config.toml", '[keys]\nflame_width = "s,ctrl+w"\nquit = "Z"\n')
    terminal.start("watch", logs, "--config", config).shows("Z quit", "Helper")
    terminal.press("q", "w", "s").shows("Flame by tokens", "by attention")
    assert re.search(r"s ctrl\+w +Flame width", terminal.press("?").shows("Flame width"))
    terminal.press("Z").shows("exit=0")
    unknown = append(tmp_path / "bad.toml", '[keys]\nfly = "f"\n')
    assert "keys.fly" in run_cli("watch", logs, "--config", unknown, "--theme", "dark").stderr


@pytest.mark.parametrize("size", [(80, 24), (160, 48)])
def test_ascii_mode_draws_nothing_else(terminal, size):
    terminal.start("demo", "--ascii", "--speed", "4", size=size)
    assert terminal.shows("! loop", "Needs approval").isascii()
    assert terminal.press("Enter", "Enter").shows("Span", "Esc back").isascii()
    terminal.press("Escape").shows("Sampling")
    assert terminal.press("L").shows("Ledger by day", "could have been saved").isascii()


def test_no_color_leaves_every_signal_in_the_text(terminal, logs):
    terminal.start("watch", logs, "--theme", "dark", before="NO_COLOR=1").shows("▸○ waiting", "● working", "✗ Bash")
    codes = {code for style in re.findall(r"\x1b\[([\d;]*)m", terminal.screen(True)) for code in style.split(";")}
    assert codes <= {"", "0", "1", "2", "7", "22", "27", "39", "49"}
