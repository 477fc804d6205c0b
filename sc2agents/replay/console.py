"""The window of `play`: the game on the left, and a panel with the orders on offer."""

import textwrap
import time
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from sc2agents.replay.controls import BUTTONS, Controls, Held, is_offered
from sc2gym import drawing, spec, sprites
from sc2gym.batch import Array, Scene
from sc2gym.drawing import Point
from sc2gym.errors import UsageError
from sc2gym.spec import Player, UnitColumn
from sc2gym.window import NoDisplay, open_display

GAME_SIZE, _PANEL_WIDTH = 672, 288  # the window fits a screen of 768 lines
MINIMAP = (GAME_SIZE + 14, GAME_SIZE - 156, 144)  # left, top, side
_MARGIN, _LINE, _FIRST_BUTTON = 14, 18, 150
_PANEL, _QUIET = "#181e27", "#98a5b5"
_FRAME_SECONDS, _MESSAGE_SECONDS = 1 / 30, 2.5
_LONGEST_GLIDE = 4  # world units; a unit that went further has jumped
_DEAF_STEPS = 2  # after an episode, so that its last clicks do not begin the next
_LEFT_BUTTON, _RIGHT_BUTTON = 1, 3
_GOALS = {
    "MoveToBeacon": "Walk the Marine to the beacon, again and again: 1 point each time.",
    "CollectMineralShards": "Walk the Marines over the shards: 1 point each.",
    "FindAndDefeatZerglings": "Search the fog: 1 point a Zergling, -1 a Marine lost.",
    "DefeatRoaches": "10 points a Roach, -1 a Marine lost. A won wave brings 5 more.",
    "DefeatZerglingsAndBanelings": "5 points a kill, -1 a Marine lost. A won wave brings 4 more.",
    "CollectMineralsAndGas": "1 point for each mineral or gas that the SCVs bring home.",
    "BuildMarines": "1 point a Marine. They need Barracks, which need a Supply Depot.",
}
_HELP = (
    "Click or drag to select. Right-click to move, attack or gather. Shift adds or queues. "
    "Ctrl+digit sets a group, and the digit recalls it."
)
_MORE_HELP = "Arrows, or a click here, move the camera. Q quits, and Space pauses."


class Console:
    """It starts paused. Until it is closed, `run` shows a step and takes the person's input."""

    def __init__(self, game: Any, speed: float) -> None:
        self._game, self._map_name = game, game.settings.map_name
        self._step_seconds = game.settings.step_mul / (1.4 * spec.LOOPS_PER_SECOND * speed)
        self.controls, self.is_closed = Controls(game.settings), False
        self._banner = "Click or press a key to begin"  # while there is one, time stands still
        self._message, self._message_until = "", 0.0
        self._before: Scene | None = None
        self._drag_start: Point | None = None
        self._offered: list[str] = []
        self._held = Held()
        self._deaf_until = 0.0
        title = f"{self._map_name} ({game.backend})"
        try:
            self._pygame = open_display(title, (GAME_SIZE + _PANEL_WIDTH, GAME_SIZE))
        except NoDisplay as error:
            raise UsageError(
                f"play needs a display ({error}). Without one, try `sc2agents watch scripted`."
            ) from None

    def close(self) -> None:
        self._pygame.display.quit()

    def announce(self, banner: str) -> None:
        """Pause before a new episode."""
        self._banner, self._before = banner, None
        self._deaf_until = time.monotonic() + _DEAF_STEPS * self._step_seconds
        self.controls = Controls(self._game.settings)

    def tell(self, message: str) -> None:
        self._message, self._message_until = message, time.monotonic() + _MESSAGE_SECONDS

    def run(self, scene: Scene, player: Array, available: Array) -> None:
        """For the length of a step, units glide from the last scene to this one."""
        self._offered = [key for key, button in BUTTONS.items() if is_offered(button, available)]
        elapsed = 0.0
        while not self.is_closed and (self._banner or elapsed < self._step_seconds):
            began = time.monotonic()
            shown = _glided(self._before or scene, scene, min(elapsed / self._step_seconds, 1))
            self._show(shown, player)
            for event in self._pygame.event.get():
                self._handle(event, shown)
            pause = _FRAME_SECONDS if self._banner else self._step_seconds - elapsed
            time.sleep(max(min(pause, _FRAME_SECONDS) - (time.monotonic() - began), 0))
            elapsed += 0 if self._banner else time.monotonic() - began
        self._before = scene

    def _handle(self, event: Any, scene: Scene) -> None:
        pygame = self._pygame
        key = pygame.key.name(event.key) if event.type == pygame.KEYDOWN else ""
        if hasattr(event, "mod"):  # a click does not say which keys were down at the time
            self._held = Held(
                bool(event.mod & pygame.KMOD_SHIFT), bool(event.mod & pygame.KMOD_CTRL)
            )
        held = self._held
        if event.type == pygame.QUIT or key == "q":
            self.is_closed = True
        elif time.monotonic() < self._deaf_until:
            return
        elif key == "space":
            self._banner = "" if self._banner else "Paused"
        elif key:
            self._banner = ""
            self.controls.press(key, held, scene)
        elif event.type == pygame.MOUSEBUTTONDOWN and event.button in (_LEFT_BUTTON, _RIGHT_BUTTON):
            self._banner = ""
            self._press(event.pos, event.button == _RIGHT_BUTTON, held, scene)
        elif (
            event.type == pygame.MOUSEBUTTONUP and event.button == _LEFT_BUTTON and self._drag_start
        ):
            self.controls.drag(self._drag_start, _on_game(event.pos), held, scene)
            self._drag_start = None

    def _press(self, position: tuple[int, int], is_right: bool, held: Held, scene: Scene) -> None:
        (x, y), (left, top, side) = position, MINIMAP
        row = (y - _FIRST_BUTTON) // _LINE
        if x < GAME_SIZE and (is_right or self.controls.aiming):
            self.controls.click("screen", _on_game(position), is_right, held, scene)
        elif x < GAME_SIZE:
            self._drag_start = _on_game(position)
        elif left <= x < left + side and top <= y < top + side:
            place = (x - left) / side, (y - top) / side
            self.controls.click("minimap", place, is_right, held, scene)
        elif 0 <= row < len(self._offered):
            self.controls.press(self._offered[row], held, scene)

    def _show(self, scene: Scene, player: Array) -> None:
        pygame = self._pygame
        box = [self._drag_start, _on_game(pygame.mouse.get_pos())] if self._drag_start else []
        caption = drawing.caption_for(scene, self._game.backend, self._game.score())
        image = Image.new("RGB", (GAME_SIZE + _PANEL_WIDTH, GAME_SIZE), _PANEL)
        image.paste(Image.fromarray(drawing.draw(scene, GAME_SIZE, caption, box, has_inset=False)))
        image.paste(drawing.minimap(scene, MINIMAP[2]), MINIMAP[:2])
        pen, aiming = ImageDraw.Draw(image), self.controls.aiming
        self._write_panel(pen, scene, player)
        message = self._message if time.monotonic() < self._message_until else ""
        if words := self._banner or (f"{aiming.label}: click where" if aiming else message):
            style = {"font": drawing.font(20), "anchor": "mm", "stroke_width": 3}
            pen.text((GAME_SIZE / 2, 590), words, sprites.WORRYING, stroke_fill="black", **style)
        surface = pygame.image.frombytes(image.tobytes(), image.size, "RGB")
        pygame.display.get_surface().blit(surface, (0, 0))
        pygame.display.flip()

    def _write_panel(self, pen: ImageDraw.ImageDraw, scene: Scene, player: Array) -> None:
        def write(
            words: str, y: int, colour: str = sprites.INK, x: int = 0, size: int = 13
        ) -> None:
            lines = textwrap.fill(words, (_PANEL_WIDTH - 2 * _MARGIN - x) * 2 // 13)
            pen.text((GAME_SIZE + _MARGIN + x, y), lines, colour, drawing.font(size))

        write(self._map_name, 12, size=17)
        write(_GOALS.get(self._map_name, ""), 40, _QUIET)
        if player[Player.FOOD_CAP]:
            stock = player[[Player.MINERALS, Player.VESPENE, Player.FOOD_USED, Player.FOOD_CAP]]
            write("{} minerals, {} gas, {}/{} supply".format(*stock), 96)
        write(f"{int(scene.units[:, UnitColumn.SELECTED].sum())} selected", 120, _QUIET)
        for row, key in enumerate(self._offered):
            y, button = _FIRST_BUTTON + row * _LINE, BUTTONS[key]
            write(key.upper(), y, sprites.WORRYING)
            write(
                button.label, y, sprites.GOOD if button == self.controls.aiming else sprites.INK, 28
            )
        write(_HELP, MINIMAP[1] - 82, _QUIET)
        write(_MORE_HELP, MINIMAP[1], _QUIET, MINIMAP[2] + 10)


def _on_game(position: tuple[int, int]) -> Point:
    x, y = np.clip((np.array(position) + 0.5) / GAME_SIZE, 0, 1).tolist()
    return x, y


def _glided(before: Scene, after: Scene, share: float) -> Scene:
    _, old, new = np.intersect1d(before.tags, after.tags, return_indices=True)
    place, units = slice(UnitColumn.X, UnitColumn.Y + 1), after.units.copy()
    back = before.units[old, place] - after.units[new, place]
    back[np.hypot(*back.T) > _LONGEST_GLIDE] = 0
    units[new, place] += back * (1 - share)
    return after._replace(units=units)
