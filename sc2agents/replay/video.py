"""Turns an episode into a GIF or an MP4, one frame at a time."""

import contextlib
import functools
import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from PIL import GifImagePlugin, Image, ImageColor

from sc2agents.datasets.episodes import Episode
from sc2agents.replay.calls import describe
from sc2gym import sprites
from sc2gym.batch import Array
from sc2gym.drawing import caption_for, draw
from sc2gym.errors import UsageError

_UNCHANGED = 255  # the transparent index: the frame before shows through
_LEAVE_IN_PLACE = 1  # a GIF frame's disposal


def frames(episode: Episode, size: int, start: int, stop: int) -> Iterator[Array]:
    """Pictures of the steps from `start` to `stop` inclusive, each with the click made there."""
    scores = itertools.accumulate(map(float, episode.rows("rewards")), initial=0.0)
    calls = (describe(action, episode.meta) for action in episode.rows("actions"))
    steps = itertools.zip_longest(episode.scenes(), scores, calls)
    for scene, score, call in itertools.islice(steps, start, stop + 1):
        clicks = call.clicks.get("screen", []) if call else []
        yield draw(scene, size, caption_for(scene, episode.meta.backend, score), clicks)


@functools.cache
def _palette() -> Image.Image:
    """Every colour that is drawn, and its blends with the ground at smoothed edges."""
    tones = {part.tones for sprite in sprites.SPRITES.values() for part in sprite.parts}
    names = {name for group in (*tones, *sprites.TEAMS.values()) for name in group or ()}
    names |= {sprites.GRID, sprites.INK, sprites.GOOD, sprites.WORRYING, sprites.BAD, sprites.MOVE}
    colours = np.array([ImageColor.getrgb(n) for n in sorted({*names, *sprites.ORDERS.values()})])
    hidden, seen, visible = (np.array([ImageColor.getrgb(name)]) for name in sprites.GROUND)
    blends = [
        colours * share + ground * (1 - share)
        for ground, share in ((visible, 0.25), (visible, 0.5), (visible, 0.75), (hidden, 0.5))
    ]
    image = Image.new("P", (1, 1))
    image.putpalette(
        np.vstack([hidden, seen, visible, colours, *blends]).astype(np.uint8).tobytes()
    )
    return image


def write_gif(file: IO[bytes], pictures: Iterable[Array], fps: float) -> None:
    """Pillow's own writer would keep every frame in memory, so this feeds its encoder singly."""
    before = None
    for number, picture in enumerate(pictures):
        image = Image.fromarray(picture).quantize(palette=_palette(), dither=Image.Dither.NONE)
        indices = np.array(image)
        if before is None:
            image.putpalette(bytes(_palette().getpalette() or ()).ljust(3 * 256, b"\0"))
            file.writelines(GifImagePlugin.getheader(image, info={"loop": 0, "optimize": False})[0])
        else:
            image = Image.fromarray(np.where(indices == before, _UNCHANGED, indices))
        # A GIF counts in hundredths of a second, and the rounding must not add up.
        hundredths = round(100 * (number + 1) / fps) - round(100 * number / fps)
        file.writelines(
            parts := GifImagePlugin.getdata(
                image, duration=10 * hundredths, transparency=_UNCHANGED, disposal=_LEAVE_IN_PLACE
            )
        )
        parts.clear()  # Pillow keeps this list until the garbage collector next runs
        before = indices
    file.write(b";")


def write_mp4(path: Path, pictures: Iterable[Array], fps: float, size: int) -> None:
    import imageio_ffmpeg

    try:
        encoder = imageio_ffmpeg.write_frames(
            str(path.resolve()),  # ffmpeg would take a name with a colon for a protocol
            (size, size),
            fps=fps,
            quality=6,
            macro_block_size=2,
            ffmpeg_log_level="error",
            output_params=["-movflags", "+faststart", "-preset", "veryfast"],
        )
        with contextlib.closing(encoder):
            encoder.send(None)
            for picture in pictures:
                encoder.send(picture)
    except (RuntimeError, OSError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise UsageError(f"ffmpeg failed ({reason}). Write a .gif or .html instead.") from error
