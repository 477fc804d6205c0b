"""sc2agents record"""

from absl import flags

from sc2agents.cli.command import Command, Flags, define_strings, given

_MOST_LISTED = 10


def _define_flags(values: Flags) -> None:
    define_strings(values, out="A folder for the episodes, one .npz each. Required.")
    flags.DEFINE_integer("episodes", 1, "How many to record.", flag_values=values)
    flags.DEFINE_integer("first", 0, "Which episode to begin with. Default: 0.", flag_values=values)
    define_playing(values)


def define_playing(values: Flags) -> None:
    """The flags that `watch` has too."""
    define_strings(
        values,
        env="A minigame or Gymnasium id. Default: what the agent was trained on.",
        backend="sim or sc2. Default: what the agent was trained on.",
    )
    flags.DEFINE_integer("seed", 0, "Picks the episodes. Default: 0.", flag_values=values)
    flags.DEFINE_bool("greedy", False, "Always take the likeliest action.", flag_values=values)


def _run(arguments: list[str], values: Flags) -> None:
    from sc2gym.errors import UsageError

    if not values.out:
        raise UsageError("record needs a folder for the episodes, such as --out=episodes.")
    from sc2agents.datasets.episodes import Episode
    from sc2agents.files import quoted
    from sc2agents.replay.recording import record

    options = given(values, "out", "episodes", "first", "seed", "env", "backend", "greedy")
    paths = record(arguments[0], progress=True, **options)
    for episode in map(Episode, paths[:_MOST_LISTED]):
        meta = episode.meta
        print(
            f"{episode.path}: score {episode.score:g} in {episode.steps:,} steps "
            f"of {meta.env} ({meta.backend})"
        )
    if len(paths) > _MOST_LISTED:
        print(f"and {len(paths) - _MOST_LISTED:,} more.")
    print(f"\nNext, try:\n  sc2agents replay {quoted(paths[0])} --out=replay.html")


COMMAND = Command(
    "Save episodes of an agent, to replay or learn from.", "AGENT", _define_flags, _run
)
