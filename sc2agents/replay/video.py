"""Turns footage into a GIF or an MP4, one frame at a time."""

import contextlib
import functools
import itertools
import subprocess
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np
from PIL import GifImagePlugin, Image, ImageColor

from sc2agents.replay.footage import Footage
from sc2gym import sprites
from sc2gym.batch import Array
from sc2gym.drawing import caption_for, draw
from sc2gym.errors import UsageError

_UNCHANGED = 255  # the transparent index: the frame before shows through
_LEAVE_IN_PLACE = 1  # a GIF frame's disposal


def frames(footage: Footage, size: int, start: int, stop: int) -> Iterator[Array]:
    """Pictures of the steps from `start` to `stop` inclusive, with their clicks and their waits."""
    scores = itertools.accumulate(map(float, footage.rewards), initial=0.0)
    source = f"{footage.backend}, motion reconstructed" if footage.notice else footage.backend
    end = footage.starts[stop + 1] if stop + 1 < len(footage.starts) else None
    moments = zip(footage.moments(), scores, strict=True)
    for (scene, calls, _), score in itertools.islice(moments, footage.starts[start], end):
        assert scene is not None
        caption = caption_for(scene, source, score if footage.is_scored else None, not calls)
        clicks = [call.clicks["screen"] for call in calls if "screen" in call.clicks]
        yield draw(scene, size, caption, clicks[-1] if clicks else [])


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
    """We run ffmpeg ourselves, because imageio-ffmpeg's writer never asks whether it succeeded."""
    import imageio_ffmpeg

    try:
        program = imageio_ffmpeg.get_ffmpeg_exe()
    except RuntimeError:
        raise UsageError("No ffmpeg was found. Write a .gif or .html instead.") from None
    options = (
        f"-y -loglevel error -f rawvideo -pix_fmt rgb24 -s {size}x{size} -r {fps} -i - "
        "-c:v libx264 -pix_fmt yuv420p -crf 20 -preset veryfast -movflags +faststart"
    )
    command = [program, *options.split(), f"file:{path}"]  # or a colon would name a protocol
    with tempfile.TemporaryFile() as log:
        with (
            contextlib.suppress(BrokenPipeError),  # its status and its log say why
            subprocess.Popen(command, stdin=subprocess.PIPE, stderr=log) as ffmpeg,
        ):
            assert ffmpeg.stdin is not None
            ffmpeg.stdin.writelines(picture.tobytes() for picture in pictures)
        log.seek(0)
        # Older builds log a failure to finish the file, and still exit with 0.
        complaint = log.readline().decode(errors="replace").strip()
    if ffmpeg.wait() or complaint:
        raise OSError(f"ffmpeg failed ({complaint or f'status {ffmpeg.returncode}'})")
