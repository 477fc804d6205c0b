"""`export`: from an episode file to something to watch."""

from pathlib import Path

from sc2agents.datasets.episodes import Episode, episode_paths, replacing
from sc2agents.replay import video
from sc2agents.replay.page import write_html
from sc2gym.errors import UsageError, check_integer

_SUFFIXES = (".html", ".gif", ".mp4")


def export(
    episode: str | Path,
    out: str | Path,
    *,
    size: int = 512,
    fps: int = 10,
    start: int = 0,
    stop: int | None = None,
) -> Path:
    """Write `out` as .html, .gif or .mp4. Of a folder, the first episode is taken and returned.

    A video is `size` pixels a side, and shows the steps from `start` to `stop`, `fps` a second.
    """
    out = Path(out).expanduser()
    suffix = out.suffix.lower()
    if suffix not in _SUFFIXES:
        raise UsageError(f"Cannot tell what to write to {out}. End it in .html, .gif or .mp4.")
    size = check_integer("size", size, 64, 2048) // 2 * 2  # H.264 needs an even size
    fps = check_integer("fps", fps, 1, 50)
    played = Episode(episode_paths(episode)[0])
    start = check_integer("start", start, 0, played.steps)
    last = played.steps if stop is None else check_integer("stop", stop, start, 2**63 - 2)
    if suffix == ".html" and (start or stop is not None):
        raise UsageError("A page holds the whole episode. Leave out start and stop.")
    if suffix != ".html" and "scene/units" not in played:
        raise UsageError(
            f"{played.meta.env} is not a minigame, so its episodes have no pictures. Write a .html "
            "page for its observations, actions and rewards."
        )

    with replacing(out) as partial:
        try:
            if suffix == ".html":
                write_html(partial, played)
            elif suffix == ".mp4":
                video.write_mp4(partial, video.frames(played, size, start, last), fps, size)
            else:
                with partial.open("wb") as file:
                    video.write_gif(file, video.frames(played, size, start, last), fps)
        except UsageError:
            raise
        except (LookupError, TypeError, ValueError, ArithmeticError) as error:
            raise played.damaged(f"its values make no sense: {error!r:.80}") from error
    return played.path
