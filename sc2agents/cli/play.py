"""Play a map yourself, with mouse and keyboard."""

from argparse import ArgumentParser, Namespace

from sc2agents.cli.command import define_set, define_strings, given, settings


def define(parser: ArgumentParser) -> None:
    parser.add_argument("--env", default="MoveToBeacon", help="The map.")
    define_strings(
        parser,
        out="A folder in which to save the episodes, for `replay` and `offline`.",
        backend="sim or sc2. Default: sim.",
    )
    text = "How many to play. Default: until the window is closed."
    parser.add_argument("--episodes", type=int, help=text)
    parser.add_argument("--seed", type=int, default=0, help="Picks the episodes.")
    parser.add_argument(
        "--speed", type=float, default=1.0, help="1 is the speed that people play at."
    )
    define_set(parser)


def run(values: Namespace) -> None:
    from sc2agents.files import quoted
    from sc2agents.replay.playing import play

    is_any_saved = False
    options = given(values, "env", "out", "backend", "episodes", "seed", "speed")
    for words, path in play(**options, options=settings(values)):
        print(f"{words}: {path}" if path else words, flush=True)
        is_any_saved |= path is not None
    if is_any_saved:
        folder = quoted(values.out)
        print(f"\nNext, try:\n  sc2agents replay {folder} --out=replay.html")
        print(f"  sc2agents offline {folder} --algo=bc")
