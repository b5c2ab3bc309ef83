"""How edges are shown: what a user asks for, and what that comes to for a given model."""

import functools
import re
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import cv2
import numpy as np
from PIL import ImageColor

from drypoint_kernels.ops.draw import MAX_LINE_WIDTH, Pen, Style

from ..errors import DrypointError, SettingError, blaming

View = Literal["overlay", "edges", "thin", "uncertainty", "rules", "strategy"]
VIEWS: tuple[View, ...] = get_args(View)
Colour = tuple[int, int, int]
BLACK, WHITE = (0, 0, 0), (255, 255, 255)
RULE_COLOURS = bytes([255, 255, 255, 0, 190, 255, 16, 16, 32, 220, 110, 0])
HEAT = cv2.applyColorMap(np.arange(256, dtype=np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1].tobytes()


@dataclass(frozen=True)
class Look:
    """How edges are shown."""

    view: View = "overlay"
    """What to show."""
    colour: str | None = None
    """A name or #rrggbb, or 'uncertainty' for green (agreed) to red (disputed). By default it suits the background."""
    opacity: float = 1.0
    """From 0 to 1."""
    line_width: float = 1.0
    """In pixels, from 1 to 9."""
    background: str | None = None
    """Draw the lines on this in place of the picture: a colour such as black or white, or 'transparent'."""

    def __post_init__(self) -> None:
        if self.view not in VIEWS:
            raise SettingError(f"There is no view '{self.view}'. Use one of: {', '.join(VIEWS)}.", "view")
        if not 0 <= self.opacity <= 1:
            raise SettingError(f"Opacity is from 0 to 1, not {self.opacity}.", "opacity")
        if not 1 <= self.line_width <= MAX_LINE_WIDTH:
            message = f"The line width is from 1 to {MAX_LINE_WIDTH} pixels, not {self.line_width}."
            raise SettingError(message, "line_width")
        for key, special in (("colour", "uncertainty"), ("background", "transparent")):
            if (colour := getattr(self, key)) not in {None, special}:
                with blaming(key):
                    _parse_colour(colour, special)

    @property
    def is_transparent(self) -> bool:
        """Whether its pictures are RGBA."""
        return self.background == "transparent" and self.view in {"overlay", "thin"}


class Treatment(NamedTuple):
    """A look in the terms that both pipelines draw by."""

    style: Style
    channels: int
    pen: Pen = Pen()
    ground: Colour | None = None
    """What the lines are drawn on; None is the picture."""
    sources: tuple[str, ...] = ()
    """The maps that are shown."""
    gain: float = 255.0
    """From a map's values to levels."""
    palette: bytes = b""

    @property
    def needs_picture(self) -> bool:
        return self.style == Style.INK and self.ground is None

    @property
    def needs_strokes(self) -> bool:
        return self.style == Style.INK or (self.style == Style.MASK and self.pen.width > 1)


@functools.lru_cache(64)
def treat(look: Look, sigma_range: float) -> Treatment:
    if look.view == "edges":
        return Treatment(Style.GREY, 1, sources=("probability",))
    if look.view == "uncertainty":
        return Treatment(Style.HEAT, 3, sources=("uncertainty",), gain=255 / sigma_range, palette=HEAT)
    if look.view == "strategy":
        return Treatment(Style.HEAT, 3, sources=("strategy_0",), palette=HEAT)
    if look.view == "rules":
        return Treatment(Style.RULE_COLOURS, 3, sources=("x1", "x2"), palette=RULE_COLOURS)
    if look.view == "thin" and look.colour is None and look.background is None:
        return Treatment(Style.MASK, 1, Pen(width=look.line_width))
    return Treatment(Style.INK, 4 if look.is_transparent else 3, pen_for(look, sigma_range), ground_for(look))


def ground_for(look: Look) -> Colour | None:
    if look.background == "transparent":
        return WHITE
    if look.background is None:
        return BLACK if look.view == "thin" else None
    return _parse_colour(look.background, "transparent")


def pen_for(look: Look, sigma_range: float) -> Pen:
    if look.colour == "uncertainty":
        return Pen(opacity=look.opacity, width=look.line_width, doubt_gain=1 / sigma_range)
    colour = Pen.colour
    if look.colour is not None:
        colour = _parse_colour(look.colour, "uncertainty")
    elif ground := ground_for(look):
        colour = BLACK if np.dot(ground, (0.3, 0.6, 0.1)) > 127 else WHITE
    return Pen(colour, look.opacity, look.line_width)


def _parse_colour(text: str, special: str) -> Colour:
    try:
        red, green, blue = ImageColor.getrgb(re.sub(r"^(?=[0-9a-fA-F]{6}$)", "#", text))[:3]
    except ValueError as error:
        raise DrypointError(f"'{text}' is not a colour. Give a name, #rrggbb or '{special}'.") from error
    return min(red, 255), min(green, 255), min(blue, 255)
