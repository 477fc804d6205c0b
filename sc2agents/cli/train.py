"""sc2agents train"""

import shlex

from sc2agents.cli.command import Command, Flags, define_set, define_strings, given, settings
from sc2agents.cli.evaluate import describe

_FLAGS = {
    "env": "A minigame, or any Gymnasium id. Default: MoveToBeacon.",
    "algo": "a2c, a3c, ppo, impala or dqn. Default: the best recipe for the map.",
    "network": "compact, units, relations, mlp, atari, fullyconv or fullyconv_lstm.",
    "steps": "Agent steps in all, such as 200k or 5M. Default: the recipe's.",
    "seed": "Default: 0.",
    "out": "A new folder for the run. Default: one under runs/.",
    "backend": "sim, our simulator (the default), or sc2, the real game.",
    "device": "auto, cpu or cuda: where the learner runs.",
    "actors": "Processes that play. 0 plays in the trainer's own.",
    "ray": "Run the actors on Ray: the head's HOST:PORT, auto, local or none. See docs/cluster.md.",
    "config": "A YAML file of options. It overrides the recipe, and flags override it.",
    "teacher": "scripted: imitate the map's scripted player first, and then go on with RL.",
    "init": "A run folder, a checkpoint or pretrained, whose weights to start from.",
    "resume": "A run folder to go on with. --steps is then the new total.",
}


def _define_flags(values: Flags) -> None:
    define_strings(values, **_FLAGS)
    define_set(values)


def _run(arguments: list[str], values: Flags) -> None:
    from sc2agents.runs.folder import RunFolder
    from sc2agents.training.trainer import train
    from sc2gym import UsageError

    options = settings(values)
    for name in options.keys() & {"out", "config", "resume", "progress"}:
        raise UsageError(f"--set cannot set {name}. See: sc2agents train --help")
    agent = train(**options | given(values, *_FLAGS))
    if evaluation := RunFolder(agent.name).read_status()["evaluation"]:
        print(describe(evaluation))
    print(f"\nSaved in {agent.name}. Next, try:")
    episodes, page = (shlex.quote(f"{agent.name}/{name}") for name in ("episodes", "replay.html"))
    print(f"  sc2agents record {shlex.quote(agent.name)} --out={episodes}")
    print(f"  sc2agents replay {episodes} --out={page}")


COMMAND = Command("Train an agent. With no flags: A2C on MoveToBeacon.", "", _define_flags, _run)
