"""Record an episode of an agent, and open its page: one for each map, if it has several."""

import itertools
import os
import sys
import tempfile
import webbrowser
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sc2agents.cli.command import define_strings, envs_for, given
from sc2agents.cli.record import define_playing


def define(parser: ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT")
    define_strings(parser, out="The .html, .gif or .mp4 to write. Default: a new watch-N.html.")
    parser.add_argument("--episode", type=int, default=0, help="Which of the seed's.")
    define_playing(parser)


def run(values: Namespace) -> None:
    from sc2agents.replay.exporting import check_suffix

    # Not in the temporary folder, which Ubuntu's confined browsers cannot read.
    stems = (f"watch-{number}" for number in itertools.count(1))
    unused = next(stem for stem in stems if not any(Path().glob(f"{stem}[.-]*html")))
    out = Path(values.out or f"{unused}.html").expanduser()
    check_suffix(out)
    envs = envs_for(values)
    for env in envs:
        _watch(values, env, out.with_stem(f"{out.stem}-{env}") if len(envs) > 1 else out)


def _watch(values: Namespace, env: str | None, out: Path) -> None:
    from sc2agents.replay.exporting import Episode, export
    from sc2agents.replay.recording import record

    with tempfile.TemporaryDirectory() as folder:
        options = given(values, "seed", "backend", "greedy")
        (path,) = record(values.agent, folder, first=values.episode, env=env, **options)
        export(path, out)
        episode = Episode(path)
        print(
            f"Score {episode.score:g} in {episode.steps:,} steps of {episode.meta.env} "
            f"({episode.meta.backend})"
        )
    is_open = _has_desktop() and webbrowser.open(out.resolve().as_uri())
    print(f"{'Opened' if is_open else 'Open this in a browser:'} {out.resolve()}")


def _has_desktop() -> bool:
    """Without one, Python would start a text browser in the terminal."""
    is_named = any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER")))
    return is_named or sys.platform in ("win32", "darwin")
