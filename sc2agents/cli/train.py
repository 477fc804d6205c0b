"""Train an agent. With no flags: A2C on MoveToBeacon."""

from argparse import ArgumentParser, Namespace

from sc2agents.cli.command import define_set, define_strings, given, imports, settings
from sc2agents.cli.evaluate import summarise

_FLAGS = {
    "env": "A minigame, several as A,B or all, or any Gymnasium id. Default: MoveToBeacon.",
    "algo": "a2c, a3c, ppo, impala or dqn. Default: the recipe's.",
    "network": "Such as compact or fullyconv; see `sc2agents list`. Default: the recipe's.",
    "recipe": "One of `sc2agents list`. Default: unmasked, unless the network needs another.",
    "steps": "Agent steps in all, such as 200k or 5M. Default: the recipe's.",
    "seed": "Default: 0.",
    "out": "A new folder for the run. Default: one under runs/.",
    "backend": "sim, our simulator (the default), or sc2, the real game.",
    "device": "auto, cpu or cuda: where the learner runs.",
    "learners": "Processes that each play and learn, for a2c and ppo. Default: as many as help.",
    "actors": "Processes that play, for impala, a3c and the real game. 0 plays in the trainer.",
    "ray": "Run those on Ray: the head's HOST:PORT, auto, local or none. See docs/performance.md.",
    "config": "A YAML file of options. It overrides the recipe, and flags override it.",
    "teacher": "An agent to imitate, such as scripted. For each map: --set teacher.MAP=AGENT.",
    "init": "A run folder, a checkpoint or pretrained[-layers], whose weights to start from.",
    "resume": "A run folder to go on with. --steps is then the new total.",
}


def define(parser: ArgumentParser) -> None:
    define_strings(parser, **_FLAGS)
    define_set(parser)
    text = "Print the recipe's name and every option, as a config file, and write nothing."
    parser.add_argument("--dry-run", action="store_true", help=text)


def run(values: Namespace) -> None:
    from sc2agents.files import quoted
    from sc2agents.replay.clips import Clips
    from sc2agents.runs.config_file import as_yaml
    from sc2agents.runs.folder import RunFolder
    from sc2agents.training.trainer import planned, train
    from sc2gym import UsageError

    options = settings(values)
    for name in options.keys() & {"out", "config", "resume", "progress", "callbacks"}:
        raise UsageError(f"--set cannot set {name}. See: sc2agents train --help")
    options |= given(values, *_FLAGS)
    if values.dry_run:
        print(as_yaml(planned(**options).flat()), end="")
        return
    agent = train(callbacks=[Clips()], **options)
    if evaluation := RunFolder(agent.name).read_status()["evaluation"]:
        print(summarise(evaluation))
    print(f"\nSaved in {agent.name}. Next, try:")
    print(f"  sc2agents watch {quoted(agent.name)}{imports(values)}")
