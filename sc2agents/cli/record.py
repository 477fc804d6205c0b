"""Save episodes of an agent, to replay or learn from."""

from argparse import ArgumentParser, Namespace

from sc2agents.cli.command import define_strings, given

_MOST_LISTED = 10


def define(parser: ArgumentParser) -> None:
    parser.add_argument("agent", metavar="AGENT")
    define_strings(parser, out="A folder for the episodes, one .npz each. Required.")
    parser.add_argument("--episodes", type=int, default=1, help="How many to record.")
    parser.add_argument("--first", type=int, default=0, help="Which episode to begin with.")
    define_playing(parser)


def define_playing(parser: ArgumentParser) -> None:
    """The flags that `watch` has too."""
    define_strings(
        parser,
        env="A minigame or Gymnasium id. Default: what the agent was trained on.",
        backend="sim or sc2. Default: what the agent was trained on.",
    )
    parser.add_argument("--seed", type=int, default=0, help="Picks the episodes.")
    parser.add_argument("--greedy", action="store_true", help="Always take the likeliest action.")


def run(values: Namespace) -> None:
    from sc2gym.errors import UsageError

    if not values.out:
        raise UsageError("record needs a folder for the episodes, such as --out=episodes.")
    from sc2agents.datasets.episodes import Episode
    from sc2agents.files import quoted
    from sc2agents.replay.recording import record

    options = given(values, "out", "episodes", "first", "seed", "env", "backend", "greedy")
    paths = record(values.agent, progress=True, **options)
    for episode in map(Episode, paths[:_MOST_LISTED]):
        meta = episode.meta
        print(
            f"{episode.path}: score {episode.score:g} in {episode.steps:,} steps "
            f"of {meta.env} ({meta.backend})"
        )
    if len(paths) > _MOST_LISTED:
        print(f"and {len(paths) - _MOST_LISTED:,} more.")
    print(f"\nNext, try:\n  sc2agents replay {quoted(paths[0])} --out=replay.html")
