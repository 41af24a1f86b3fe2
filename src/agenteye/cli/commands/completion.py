"""`agenteye completion`."""

import argparse

SUMMARY = "print a shell's completion script"
EXAMPLES = """\
  eval "$(agenteye completion bash)"
  agenteye completion zsh > ~/.zfunc/_agenteye
  agenteye completion fish > ~/.config/fish/completions/agenteye.fish
"""


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("shell", choices=("bash", "zsh", "fish", "tcsh"))


def run(options: argparse.Namespace) -> int:
    import shtab

    from agenteye.cli import build_parser

    parser = build_parser()
    # argparse has no public way to list a parser's arguments.
    commands = next(action.choices for action in parser._actions if isinstance(action.choices, dict))
    for command in commands.values():
        for action in command._actions:
            if action.metavar in ("SOURCE", "FILE", "EARLIER.json"):
                vars(action)["complete"] = shtab.FILE
    print(shtab.complete(parser, options.shell))
    return 0
