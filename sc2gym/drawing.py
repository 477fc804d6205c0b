"""Draws a scene for people to look at."""

import functools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageColor, ImageDraw, ImageFont

from sc2gym import spec, sprites
from sc2gym.batch import Array, Scene
from sc2gym.spec import Owner
from sc2gym.spec import UnitColumn as U

Point = tuple[float, float]
Row = list[float]  # a unit, laid out as spec.UnitColumn

SIZE = 384
_OVERSAMPLING = 2  # Pillow does not smooth the edges of shapes
_GRID_SPACING = 2  # world units
_VISIBLE = 2
_GROUND = [part for colour in sprites.GROUND for part in ImageColor.getrgb(colour)]


def draw(
    scene: Scene,
    size: int = SIZE,
    caption: tuple[str, str] = ("", ""),
    clicks: Sequence[Point] = (),
    has_inset: bool = True,
) -> Array:
    """[size, size, 3] uint8: what the camera covers, with an inset minimap if there is more.

    `caption` goes in the bottom corners. `clicks` are in screen widths from the top left corner:
    one is a click, and two span a rectangle.
    """
    canvas = _Canvas(scene, size * _OVERSAMPLING)
    units = [unit for unit in scene.units.tolist() if canvas.is_near(unit)]
    # A Refinery covers its geyser, and nothing large covers anything small.
    units.sort(key=lambda unit: (unit[U.OWNER] != Owner.NEUTRAL, -unit[U.RADIUS]))
    for unit in units:
        canvas.body(unit)
    for unit in units:
        canvas.order(unit)
    for unit in units:
        canvas.bars(unit)
    canvas.mark(clicks)
    if has_inset and canvas.misses_something():
        inset = minimap(scene, canvas.size // 4, canvas.line)
        canvas.image.paste(inset, (canvas.size // 40, canvas.size * 11 // 12 - inset.height))
    image = canvas.image.reduce(_OVERSAMPLING)
    pen, margin = ImageDraw.Draw(image), size / 40
    for text, x, anchor in zip(caption, (margin, size - margin), ("ls", "rs"), strict=True):
        pen.text((x, size - margin), text, sprites.INK, font(max(size // 28, 9)), anchor)
    return np.array(image)


def minimap(scene: Scene, size: int, line: int = 1) -> Image.Image:
    """The whole map, `size` pixels along its longer side, with the camera's frame."""
    height, width = scene.visibility.shape
    scale = size / max(height, width)
    image = Image.fromarray(np.clip(scene.visibility, 0, _VISIBLE).astype(np.uint8))
    image.putpalette(_GROUND)
    image = image.resize((math.ceil(width * scale), math.ceil(height * scale))).convert("RGB")
    pen = ImageDraw.Draw(image)

    def square(x: float, y: float, half: float) -> list[float]:
        return [scale * at for at in (x - half, height - y - half, x + half, height - y + half)]

    for unit in scene.units.tolist():
        dot = square(unit[U.X], unit[U.Y], max(unit[U.RADIUS], 0.7))
        pen.rectangle(dot, _team(unit)[sprites.MAIN])
    pen.rectangle(square(*scene.camera, spec.CAMERA_WIDTH / 2), None, sprites.INK, line)
    pen.rectangle((0, 0, image.width - 1, image.height - 1), None, sprites.GRID, line)
    return image


def caption_for(
    scene: Scene, backend: str, score: float | None, is_waiting: bool = False
) -> tuple[str, str]:
    """The game's clock, and the score with whose it is."""
    minutes, seconds = divmod(scene.game_loop // spec.LOOPS_PER_SECOND, 60)
    clock = f"{minutes}:{seconds:02}{' waiting' * is_waiting}"
    return clock, backend if score is None else f"score {score:g} ({backend})"


@functools.cache
def font(size: int) -> Any:
    return ImageFont.load_default(size)


class _Canvas:
    def __init__(self, scene: Scene, size: int) -> None:
        self.scene, self.size, self.scale = scene, size, size / spec.CAMERA_WIDTH
        self.left = scene.camera[0] - spec.CAMERA_WIDTH / 2
        self.top = scene.camera[1] + spec.CAMERA_WIDTH / 2
        self.line = max(round(self.scale / 16), 1)
        self.fog = np.clip(scene.visibility, 0, _VISIBLE).astype(np.uint8)
        self.image = self._ground()
        self.pen = ImageDraw.Draw(self.image)

    def _ground(self) -> Image.Image:
        middles = (np.arange(self.size) + 0.5) / self.scale
        rows = np.floor(len(self.fog) - self.top + middles).astype(int)
        columns = np.floor(self.left + middles).astype(int)
        # Off the map, the index clips to a border of darkness.
        cells = np.pad(self.fog, 1).take(rows + 1, 0, mode="clip").take(columns + 1, 1, mode="clip")
        for lines, cell_of in ((cells, rows), (cells.T, columns)):
            edges = np.flatnonzero(np.diff(cell_of // _GRID_SPACING)) + 1
            lines[edges] += lines[edges] == _VISIBLE
        image = Image.fromarray(cells)
        image.putpalette([*_GROUND, *ImageColor.getrgb(sprites.GRID)])
        return image.convert("RGB")

    def pixel(self, x: float, y: float) -> Point:
        return (x - self.left) * self.scale, (self.top - y) * self.scale

    def is_near(self, unit: Row) -> bool:
        x, y = self.pixel(unit[U.X], unit[U.Y])
        is_sane = 0 <= unit[U.RADIUS] < spec.CAMERA_WIDTH
        return is_sane and -self.size < x < 2 * self.size and -self.size < y < 2 * self.size

    def circle(self, centre: Point, radius: float, **style: Any) -> None:
        x, y = centre
        self.pen.ellipse((x - radius, y - radius, x + radius, y + radius), **style)

    def body(self, unit: Row) -> None:
        sprite = sprites.SPRITES.get(int(unit[U.TYPE]), sprites.UNKNOWN)
        (x, y), radius = self.pixel(unit[U.X], unit[U.Y]), unit[U.RADIUS] * self.scale
        angle = unit[U.FACING] if sprite.turns else 0.0
        cos, sin = radius * math.cos(angle), radius * math.sin(angle)
        if unit[U.SELECTED]:
            self.circle((x, y), radius + 2.5 * self.line, outline=sprites.GOOD, width=self.line)
        for outline, tone, tones in sprite.parts:
            colour = (tones or _team(unit))[tone]
            corners = [(x + a * cos - b * sin, y - a * sin - b * cos) for a, b in outline]
            if unit[U.BUILD_PROGRESS] < 1:
                self.pen.line([*corners, corners[0]], colour, self.line)
            else:
                self.pen.polygon(corners, colour)
        if unit[U.CARRYING]:
            load = sprites.GAS if unit[U.CARRYING] == 2 else sprites.TEAMS[Owner.NEUTRAL]
            self.circle((x + cos, y - sin), radius / 2, fill=load[sprites.MAIN])

    def order(self, unit: Row) -> None:
        start, end = self.pixel(unit[U.X], unit[U.Y]), self.pixel(unit[U.ORDER_X], unit[U.ORDER_Y])
        length, radius = math.dist(start, end), unit[U.RADIUS] * self.scale
        if (unit[U.ORDER_X] or unit[U.ORDER_Y]) and 1.5 * radius < length < 10 * self.size:
            colour = sprites.ORDERS.get(int(unit[U.ORDER]), sprites.MOVE)
            edge = [a + (b - a) * 1.5 * radius / length for a, b in zip(start, end, strict=True)]
            self.pen.line([*edge, *end], colour, self.line)
            self.circle(end, 1.5 * self.line, fill=colour)

    def bars(self, unit: Row) -> None:
        """Health once hurt, and the progress of building or training."""
        health = unit[U.HP] / max(unit[U.MAX_HP], 1)
        colour = sprites.GOOD if health > 0.6 else sprites.WORRYING if health > 0.3 else sprites.BAD
        bars = [(unit[U.ORDER_PROGRESS], sprites.INK)] if unit[U.ORDER_PROGRESS] else []
        if unit[U.BUILD_PROGRESS] < 1:
            bars.append((unit[U.BUILD_PROGRESS], sprites.WORRYING))
        elif health < 1 and unit[U.OWNER] != Owner.NEUTRAL:
            bars.append((health, colour))
        (x, y), radius = self.pixel(unit[U.X], unit[U.Y]), unit[U.RADIUS] * self.scale
        is_building = unit[U.RADIUS] > 1  # its bars lie on it, clear of its neighbours
        half, height = radius * (0.6 if is_building else 1.1), 2 * self.line
        top = y + 0.52 * radius if is_building else y - radius - 2 * height
        for share, fill in bars:
            self.pen.rectangle((x - half, top, x + half, top + height), sprites.GROUND[0])
            filled = 2 * half * min(max(share, 0), 1)
            self.pen.rectangle((x - half, top, x - half + filled, top + height), fill)
            top += 1.5 * height

    def mark(self, clicks: Sequence[Point]) -> None:
        points = [(x * self.size, y * self.size) for x, y in clicks]
        if len(points) == 1:
            self.circle(points[0], 0.3 * self.scale, outline=sprites.INK, width=self.line)
        elif points:
            xs, ys = zip(*points, strict=True)
            self.pen.rectangle((min(xs), min(ys), max(xs), max(ys)), None, sprites.INK, self.line)

    def misses_something(self) -> bool:
        """Whether any known ground lies outside the camera."""
        rows, columns = np.nonzero(self.fog)
        x, y = self.pixel(columns + 0.5, len(self.fog) - rows - 0.5)  # type: ignore[arg-type]
        return bool(np.any((x < 0) | (x > self.size) | (y < 0) | (y > self.size)))


def _team(unit: Row) -> sprites.Tones:
    return sprites.TEAMS.get(int(unit[U.OWNER]), sprites.TEAMS[Owner.NEUTRAL])
