"""A chart as one SVG file that needs no script, font or stylesheet from elsewhere."""

import re
from html import escape

from agenteye.engine.profile.chart import Chart
from agenteye.engine.profile.flame.look import INK
from agenteye.engine.profile.flame.picture import FONT_SIZE, PAPER, WIDTH, Words, picture_of

# XML cannot hold these, escaped or not.
_FORBIDDEN = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_FONTS = "DejaVu Sans Mono,Menlo,Consolas,monospace"


def as_svg(chart: Chart) -> bytes:
    picture = picture_of(chart)
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{picture.height}"'
        f' viewBox="0 0 {WIDTH} {picture.height}" font-family="{_FONTS}" font-size="{FONT_SIZE}">',
        f"<title>{_escaped(picture.title)}</title>",
        "<style>g:hover rect{filter:brightness(.88)}text{white-space:pre}</style>",
        f'<rect width="100%" height="100%" fill="{PAPER}"/>',
    ]
    for bar in picture.bars:
        outline = f' stroke="{INK}" stroke-dasharray="3 3"' if bar.dashed else ""
        place = f'x="{bar.x:.1f}" y="{bar.y:.1f}" width="{bar.width:.1f}" height="{bar.height:.1f}"'
        shape = f'<rect {place} fill="{bar.fill}"{outline}/>{_text(bar.label) if bar.label else ""}'
        lines.append(f"<g><title>{_escaped(bar.hover)}</title>{shape}</g>" if bar.hover else shape)
    return "\n".join([*lines, *map(_text, picture.words), "</svg>\n"]).encode()


def _escaped(text: str) -> str:
    return escape(_FORBIDDEN.sub("\ufffd", text))


def _text(words: Words) -> str:
    size = "" if words.size == FONT_SIZE else f' font-size="{words.size}"'
    return f'<text x="{words.x:.1f}" y="{words.y:.1f}" fill="{words.colour}"{size}>{_escaped(words.text)}</text>'
