"""sc2agents play"""

from absl import flags

from sc2agents.cli.command import Command, Flags, define_set, define_strings, given, settings


def _define_flags(values: Flags) -> None:
    flags.DEFINE_string("env", "MoveToBeacon", "The map.", flag_values=values)
    define_strings(
        values,
        out="A folder in which to save the episodes, for `replay` and `offline`.",
        backend="sim or sc2. Default: sim.",
    )
    text = "How many to play. Default: until the window is closed."
    flags.DEFINE_integer("episodes", None, text, flag_values=values)
    flags.DEFINE_integer("seed", 0, "Picks the episodes. Default: 0.", flag_values=values)
    flags.DEFINE_float("speed", 1.0, "1 is the speed that people play at.", flag_values=values)
    define_set(values)


def _run(arguments: list[str], values: Flags) -> None:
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


COMMAND = Command("Play a map yourself, with mouse and keyboard.", "", _define_flags, _run)
