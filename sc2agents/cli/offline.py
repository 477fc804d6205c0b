"""Train an agent on a CSV log or a folder of recorded episodes."""

import logging
import sys
from argparse import ArgumentParser, Namespace

from sc2agents.cli.command import define_set, define_strings, given, imports, settings
from sc2agents.cli.evaluate import describe

_FLAGS = {
    "algo": "bc to copy the log's behaviour; bcq or dqn to improve on it. Default: bcq.",
    "num_actions": "How many actions a CSV's task has. Default: what the file implies.",
    "steps": "Gradient updates in all. Default: 2k to 50k, by the size of the data.",
    "seed": "Default: 0.",
    "out": "A new folder for the run. Default: one under runs/.",
    "env": "What the agent will play, where the data does not say. It is scored there.",
    "network": "mlp, compact, units, relations, atari or fullyconv. Default: what suits the data.",
    "device": "auto, cpu or cuda.",
    "config": "A YAML file of options. Flags override it.",
    "resume": "A run folder to go on with, on the same DATA. --steps is then the new total.",
}


def define(parser: ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA")
    define_strings(parser, **_FLAGS)
    define_set(parser)


def run(values: Namespace) -> None:
    from sc2agents.files import quoted
    from sc2agents.offline.training import train_offline
    from sc2agents.runs.folder import RunFolder

    options = settings(values) | given(values, *_FLAGS)
    options["data"] = values.data
    # The summary and the estimates are this command's results, so they go to standard output.
    results = logging.getLogger("sc2agents.offline")
    results.handlers, results.propagate = [logging.StreamHandler(sys.stdout)], False
    try:
        agent = train_offline(**options)
    finally:
        results.handlers, results.propagate = [], True
    if evaluation := RunFolder(agent.name).read_status().get("evaluation"):
        print(f"\n{describe(evaluation)}")
    env = " --env=GYMNASIUM_ID" * agent.config.run.env.startswith("<")
    print(f"\nSaved in {agent.name}. Next, try:")
    print(f"  sc2agents eval {quoted(agent.name)}{env}{imports(values)}")
