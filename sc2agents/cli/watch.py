"""Record an episode of an agent, and open its page."""

import itertools
import os
import sys
import tempfile
import webbrowser
from argparse import ArgumentParser, Namespace
from pathlib import Path

from sc2agents.cli.command import define_strings, given
from sc2agents.cli.record import define_playing


def define(parser: ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT")
    define_strings(parser, out="The .html, .gif or .mp4 to write. Default: a new watch-N.html.")
    parser.add_argument("--episode", type=int, default=0, help="Which of the seed's.")
    define_playing(parser)


def run(values: Namespace) -> None:
    from sc2agents.replay.exporting import Episode, check_suffix, export
    from sc2agents.replay.recording import record

    # Not in the temporary folder, which Ubuntu's confined browsers cannot read.
    names = (Path(f"watch-{number}.html") for number in itertools.count(1))
    out = Path(values.out or next(name for name in names if not name.exists())).expanduser()
    check_suffix(out)
    with tempfile.TemporaryDirectory() as folder:
        options = given(values, "seed", "env", "backend", "greedy")
        (path,) = record(values.agent, folder, first=values.episode, **options)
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
