"""Check the installation, and compare the simulator with the game."""

from argparse import ArgumentParser, Namespace

from sc2agents.cli.command import define_strings, given


def define(parser: ArgumentParser) -> None:
    define_strings(parser, env="Compare scores on this minigame only. Default: every one found.")
    text = "For each agent, map and backend. 0 plays nothing."
    parser.add_argument("--episodes", type=int, default=5, help=text)


def run(values: Namespace) -> int:
    from sc2agents.cli.checkup import doctor

    return doctor(**given(values, "episodes", "env"))
