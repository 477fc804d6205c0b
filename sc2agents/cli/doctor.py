"""sc2agents doctor"""

from absl import flags

from sc2agents.cli.command import Command, Flags, define_strings, given


def _define_flags(values: Flags) -> None:
    define_strings(values, env="Compare scores on this minigame only. Default: every one found.")
    text = "For each agent, map and backend. 0 plays nothing."
    flags.DEFINE_integer("episodes", 5, text, flag_values=values)


def _run(arguments: list[str], values: Flags) -> int:
    from sc2agents.cli.checkup import doctor

    return doctor(**given(values, "episodes", "env"))


COMMAND = Command(
    "Check the installation, and compare the simulator with the game.", "", _define_flags, _run
)
