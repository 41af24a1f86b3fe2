"""A chart as a PNG, at twice the SVG's size so that it stays sharp."""

import contextlib
import io
from functools import cache

from PIL import Image, ImageDraw, ImageFont

from agenteye.engine.glyphs import asciified
from agenteye.engine.profile.chart import Chart
from agenteye.engine.profile.flame.look import INK
from agenteye.engine.profile.flame.picture import PAPER, WIDTH, Bar, Words, picture_of

SYSTEM_FONTS = ("DejaVuSansMono.ttf", "Menlo.ttc", "LiberationMono-Regular.ttf", "consola.ttf")
_SCALE = 2
_DASH = 3 * _SCALE


def as_png(chart: Chart) -> bytes:
    picture = picture_of(chart)
    image = Image.new("RGB", (WIDTH * _SCALE, picture.height * _SCALE), PAPER)
    draw = ImageDraw.Draw(image)
    for bar in picture.bars:
        _draw_bar(draw, bar)
    for words in picture.words:
        _draw_words(draw, words, WIDTH)
    out = io.BytesIO()
    image.save(out, "PNG")
    return out.getvalue()


@cache
def _font(size: int, names: tuple[str, ...]) -> tuple[ImageFont.FreeTypeFont | ImageFont.ImageFont, bool]:
    """With whether it has our marks. Pillow's own font, the last resort, has little beyond ASCII."""
    for name in names:
        with contextlib.suppress(OSError):
            return ImageFont.truetype(name, size), name in SYSTEM_FONTS[:2]
    return ImageFont.load_default(size), False


def _draw_bar(draw: ImageDraw.ImageDraw, bar: Bar) -> None:
    left, top = round(bar.x * _SCALE), round(bar.y * _SCALE)
    right, bottom = max(round((bar.x + bar.width) * _SCALE) - 1, left), round((bar.y + bar.height) * _SCALE) - 1
    draw.rectangle((left, top, right, bottom), bar.fill)
    if bar.dashed:
        for x in range(left, right, 2 * _DASH):
            for y in (top, bottom):
                draw.line((x, y, min(x + _DASH, right), y), INK)
        for y in range(top, bottom, 2 * _DASH):
            for x in (left, right):
                draw.line((x, y, x, min(y + _DASH, bottom)), INK)
    if bar.label:
        _draw_words(draw, bar.label, bar.x + bar.width)


def _draw_words(draw: ImageDraw.ImageDraw, words: Words, limit: float) -> None:
    font, has_marks = _font(words.size * _SCALE, SYSTEM_FONTS)
    text = words.text if has_marks else asciified(words.text.replace(" · ", ", "))
    while text and font.getlength(text) > (limit - words.x) * _SCALE:  # a font that is not monospaced
        text = text[:-1]
    draw.text((words.x * _SCALE, words.y * _SCALE), text, words.colour, font, anchor="ls")
