"""Lists the public names, arguments, flags, options and ids. With a release, it prints the pin:

python tests/released/surface.py > tests/released/surface.txt
"""

import importlib
import inspect

import gymnasium as gym
from absl import flags

from sc2agents.cli import COMMANDS
from sc2agents.runs.config import Config

MODULES = (
    "sc2agents sc2agents.compare sc2agents.sweep sc2gym sc2gym.game sc2gym.scripted sc2gym.sim "
    "sc2gym.sim.scripting sc2gym.standin"
)
OTHERS = {"sc2gym.envs": "SC2Env SC2VectorEnv", "sc2gym.spec": "Column Player UnitColumn"}


def parts_of(name, value):
    yield name
    if inspect.isclass(value):
        for owner in (base for base in value.__mro__ if base.__module__.startswith("sc2")):
            for key in {*vars(owner), *vars(owner).get("__annotations__", ())}:
                if not key.startswith("_"):
                    yield from parts_of(f"{name}.{key}", getattr(value, key, None))
        value = value.__init__
    if inspect.isfunction(value):
        for place, parameter in enumerate(inspect.signature(value).parameters.values()):
            if parameter.kind == parameter.POSITIONAL_OR_KEYWORD:
                yield f"{name}({place}: {parameter.name})"
            elif parameter.kind == parameter.KEYWORD_ONLY:
                yield f"{name}({parameter.name}=)"


def surface():
    for home in [*MODULES.split(), *OTHERS]:
        module = importlib.import_module(home)
        for name in OTHERS[home].split() if home in OTHERS else module.__all__:
            yield from parts_of(f"{home}.{name}", getattr(module, name))
    for name, command in COMMANDS.items():
        values = flags.FlagValues()
        command.define_flags(values)
        yield from (f"sc2agents {name} --{flag}" for flag in values)
    for algo in ("a2c", "a3c", "ppo", "impala", "dqn"):
        yield from (f"option {name}" for name in Config.of({"algo": algo}).flat())
    yield from (f"id {name}" for name in gym.registry if name.startswith("SC2"))


if __name__ == "__main__":
    print("\n".join(sorted(set(surface()))))
