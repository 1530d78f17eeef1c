"""The marks of every map. A label's slot gives its colour and, past the colours, its shape."""

from math import cos, pi, sin

# Chosen to stay apart, from one another and from BLANK, in each kind of colour blindness.
COLOURS = (
    *("#4b53ec", "#ca831c", "#008257", "#970a02", "#3abfff"),
    *("#7e3071", "#f4cf1e", "#ff5b83", "#4d0688", "#07241d"),
)
BLANK = "#b4b8bf"
# For amounts. It darkens steadily, so it reads the same without any hue.
RAMP = (
    *("#f2d450", "#b5d443", "#6cc65f", "#35b07a", "#21968a"),
    *("#297a8e", "#355e8d", "#433e85", "#440f5f"),
)
# On a dark ground the darkest of those would vanish. These keep the hues, and the ramp ends bright.
COLOURS_ON_DARK = (
    *("#7d84ff", "#d08a22", "#12a06e", "#e5483a", "#7fd6ff"),
    *("#b9589f", "#f9e04a", "#ffa3b9", "#c9b0ff", "#e4efe9"),
)
BLANK_ON_DARK = "#6b7280"
RAMP_ON_DARK = ("#4a4f9a", *RAMP[6::-1], "#fff3b0")

Shape = tuple[tuple[float, float], ...]


def _regular(n_corners: int, radius: float, turn: float) -> Shape:
    angles = (2 * pi * (turn + corner / n_corners) for corner in range(n_corners))
    return tuple((round(radius * cos(each), 3), round(radius * sin(each), 3)) for each in angles)


def _cross(arm: float = 1.25, half: float = 0.4) -> Shape:
    right = (complex(arm, -half), complex(arm, half), complex(half, half))
    corners = (corner * 1j**turn for turn in range(4) for corner in right)
    return tuple((corner.real, corner.imag) for corner in corners)


# A disc, a square, a triangle, a diamond, a cross and a triangle on its tip.
SHAPES = (
    _regular(16, 1, 0),
    _regular(4, 1.25, 1 / 8),
    _regular(3, 1.4, 1 / 4),
    _regular(4, 1.3, 0),
    _cross(),
    _regular(3, 1.4, -1 / 4),
)


def colour_of(slot: int) -> str:
    return COLOURS[slot % len(COLOURS)]


def shape_of(slot: int) -> Shape:
    return SHAPES[slot // len(COLOURS) % len(SHAPES)]
