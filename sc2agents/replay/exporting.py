"""`export`: from an episode file or a real replay to something to watch."""

import contextlib
import html
from collections.abc import Iterator
from pathlib import Path

from sc2agents.datasets import episodes
from sc2agents.files import replacing
from sc2agents.pages import render, write_page
from sc2agents.replay import page, video
from sc2agents.replay.footage import Footage, footage_of
from sc2agents.replay.real.history import Replay
from sc2gym.errors import UsageError, check_integer

_SUFFIXES = (".html", ".gif", ".mp4")


class Episode(episodes.Episode):
    """A recorded episode: `episode[name]` reads an array. In a notebook, it shows as the viewer."""

    def _repr_html_(self) -> str:
        with _making_sense_of(self):
            source = html.escape(
                "".join(render(page.TEMPLATE, **page.values_for(footage_of(self))))
            )
        style = "width: 100%; height: 680px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{source}"></iframe>'


def is_real_replay(path: str | Path) -> bool:
    return Path(path).suffix.lower() == ".sc2replay"


def check_suffix(out: Path) -> str:
    if out.suffix.lower() not in _SUFFIXES:
        raise UsageError(f"Cannot tell what to write to {out}. End it in .html, .gif or .mp4.")
    return out.suffix.lower()


def export(
    episode: str | Path | Replay,
    out: str | Path,
    *,
    index: int = 0,
    size: int = 512,
    fps: int = 10,
    start: int = 0,
    stop: int | None = None,
) -> Path:
    """Write `out` as .html, .gif or .mp4, and return the file that it was made from.

    Of a folder or a .SC2Replay, `index` picks the episode. A video is `size` pixels a side, and
    shows the steps from `start` to `stop`, `fps` a second.
    """
    out = Path(out).expanduser()
    suffix = check_suffix(out)
    size = check_integer("size", size, 64, 2048) // 2 * 2  # H.264 needs an even size
    fps = check_integer("fps", fps, 1, 50)
    if suffix == ".html" and (start or stop is not None):
        raise UsageError("A page holds the whole episode. Leave out start and stop.")

    with _opened(episode, index) as (path, footage):
        steps = len(footage.starts) - 1
        start = check_integer("start", start, 0, steps)
        stop = steps if stop is None else check_integer("stop", stop, start, 2**63 - 2)
        if suffix != ".html" and not footage.map_name:
            raise UsageError(
                f"{footage.env} is not a minigame, so its episodes have no pictures. Write a .html "
                "page for its observations, actions and rewards."
            )
        with replacing(out) as draft:
            if suffix == ".html":
                write_page(draft, page.TEMPLATE, **page.values_for(footage))
            elif suffix == ".mp4":
                video.write_mp4(draft, video.frames(footage, size, start, stop), fps, size)
            else:
                with draft.open("wb") as file:
                    video.write_gif(file, video.frames(footage, size, start, stop), fps)
    return path


@contextlib.contextmanager
def _opened(source: str | Path | Replay, index: int) -> Iterator[tuple[Path, Footage]]:
    if isinstance(source, Replay) or is_real_replay(source):
        replay = source if isinstance(source, Replay) else Replay(source)
        from sc2agents.replay.real.showing import footage_of_replay  # loads the simulator

        with replay.archive.reading():
            yield replay.archive.path, footage_of_replay(replay, index)
    else:
        paths = episodes.episode_paths(source)
        played = Episode(paths[check_integer(f"The episode of {source}", index, 0, len(paths) - 1)])
        with _making_sense_of(played):
            yield played.path, footage_of(played)


@contextlib.contextmanager
def _making_sense_of(episode: Episode) -> Iterator[None]:
    try:
        yield
    except UsageError:
        raise
    except (LookupError, TypeError, ValueError, ArithmeticError, AttributeError) as error:
        raise episode.damaged(f"its values make no sense: {error!r:.80}") from error
