"""The options that a user gives: a file, and keywords or flags over it."""

from pathlib import Path
from typing import Any

from sc2agents.envs.environments import import_typed
from sc2agents.envs.wrappers import WRAPPERS, register_wrapper
from sc2agents.methods import algorithm_name
from sc2agents.networks import BODIES, register_network
from sc2agents.networks.cores import MEMORIES, register_memory
from sc2agents.options import DEFAULT, merged
from sc2agents.runs.config import Config
from sc2agents.runs.config_file import read_options
from sc2agents.runs.groups import MachineOptions
from sc2gym.errors import UsageError

_PICK_A_RECIPE = ("env", "algo", "network", "teacher")
_FREE_ON_RESUME = ("steps", "modules", "eval_episodes", "eval_every", "eval_max_steps")


def given_options(
    config: str | Path | None,
    options: dict[str, Any],
    out: str | Path | None,
    resume: str | Path | None,
) -> dict[str, Any]:
    """The keyword `options` over those of the `config` file, with code replaced by its name.

    A keyword that is None was not given, except that `functions=None` unmasks.
    """
    if resume is not None and out is not None and Path(out).resolve() != Path(resume).resolve():
        raise UsageError("A resumed run stays in its own folder. Leave out --out.")
    given = read_options(Path(config).expanduser()) if config is not None else {}
    typed = {
        name: _plain(name, value)
        for name, value in options.items()
        if value is not None or name == "functions"
    }
    import_typed(typed.get("env"))
    if any(typed.get(name, given.get(name)) != given.get(name) for name in _PICK_A_RECIPE):
        given.pop("recipe", None)  # the file's was for other choices
    return without_open_choices(merged(given, typed))


def without_open_choices(given: dict[str, Any]) -> dict[str, Any]:
    """Setting one of these to null leaves it to the recipe, or to the rule that picks one."""
    left_open = (*_PICK_A_RECIPE, "recipe", "backend", "steps", "data")
    return {k: v for k, v in given.items() if not (v is DEFAULT and k in left_open)}


def _plain(name: str, value: Any) -> Any:
    if name == "algo":
        return algorithm_name(value)
    if name == "network":
        return BODIES.name_for(value, register_network)
    if name == "recurrent":
        return MEMORIES.name_for(value, register_memory)
    if name == "wrap" and (callable(value) or isinstance(value, list | tuple)):
        wraps = [value] if callable(value) else value
        return [WRAPPERS.name_for(wrap, register_wrapper) for wrap in wraps]
    if name == "env" and isinstance(value, list | tuple):
        return ",".join(map(str, value))
    if name == "teacher" and isinstance(value, dict):
        return {key: _plain(name, each) for key, each in value.items()}
    return str(value) if isinstance(value, Path) else value


def keeping_its_budget(before: Config, config: Config, steps_done: int) -> Config:
    """A total below what a resumed run has done would misstate its budget in every report."""
    if config.run.steps >= min(steps_done, before.run.steps):
        return config
    if steps_done < before.run.steps:
        raise UsageError(
            f"This run has done {steps_done:,} steps, so its total cannot be {config.run.steps:,}. "
            f"Give a larger --steps, or none to go on to {before.run.steps:,}."
        )
    return config.changed(steps=before.run.steps)  # nothing is left to do either way


def check_resumable(before: Config, config: Config) -> None:
    earlier = before.flat()
    for name, value in config.flat().items():
        is_free = name in (*_FREE_ON_RESUME, *MachineOptions.model_fields)
        if not is_free and value != earlier[name]:
            raise UsageError(
                f"This run has {name}={earlier[name]}, and resuming cannot change that. "
                "To go on from its weights with other options, start a new run with --init."
            )
