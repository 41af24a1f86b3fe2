"""ASCII stand-ins for the characters that we draw with, for terminals and locales that lack them or widen them."""

_PAIRS = (
    "─- ━= │| ┃| ┌+ ┐+ └` ┘+ ├| ┤| ┬+ ┴+ ┼+ ╭+ ╮+ ╰+ ╯+ ▸> ▾v ▶> ›> →> ←< ↑^ ↓v ↳> ▲^ ▼v ●* ○o ◆! ◌~ ■# ✓+ ✗x ×x ‖= "
    "·. …~ ≥> Σ+ █# ▇# ▆= ▅= ▄- ▃- ▂_ ▁_ ▓# ▒: ░. ▏| ▎| ▍| ▌| ▋# ▊# ▉# ▐| ▕| ▔- ▀- —- –- ╸= ±+"
)
_TABLE = str.maketrans({pair[0]: pair[1] for pair in _PAIRS.split()})


def asciified(text: str) -> str:
    """Each is replaced by one character, so columns stay aligned. Other text is left as the log wrote it."""
    return text if text.isascii() else text.translate(_TABLE)
