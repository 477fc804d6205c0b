"""`--init`: a new run takes a trained agent's weights, and none of its limits."""

import logging
from typing import Any

from sc2agents.envs.environments import EnvFunction, EnvSource, bare_id, maps_in
from sc2agents.networks import transfer
from sc2agents.networks.network import Network
from sc2agents.rollout import Inputs
from sc2agents.runs import recipes
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.config import Config
from sc2agents.runs.groups import GameOptions, InterfaceOptions
from sc2gym.errors import UsageError

_LIMITS = ("functions", "fixed_arguments", "ignored_units", "env_options")  # made for one map
_log = logging.getLogger(__name__)


def inherited(
    start: Checkpoint, given: dict[str, Any], function: EnvFunction | None
) -> dict[str, Any]:
    """The options that a run takes over from the agent that it starts from: the network, and what
    that reads. On another environment, the recipe says what it may do."""
    before, flat = start.config, start.config.flat()
    env = function or given.get("env", before.run.env)
    if before.game.screen_size and not (function or maps_in(env) or _is_game(env, given)):
        return {}  # nothing that a minigame's agent is made with applies there
    names = [*type(before.network).model_fields, *InterfaceOptions.model_fields, "modules"]
    if function:
        return {name: flat[name] for name in names if name != "env_options"}
    options = {name: flat[name] for name in (*names, *GameOptions.model_fields, "env")}
    if _tasks(env) != _tasks(before.run.env):
        options = {name: value for name, value in options.items() if name not in _LIMITS}
        for name, rows in recipes.longest_lists().items():
            options[name] = options[name] and max(options[name], rows)
    # Where it was taught, the recipe then takes the small steps that keep its lessons.
    is_known = set(_tasks(env)) <= set(_tasks(before.run.env))
    return options | (credit(start) if is_known and not given.get("teacher") else {})


def credit(start: Checkpoint) -> dict[str, Any]:
    """The options that have a run's results name the teacher of the agent that it starts from."""
    teacher = start.config.run.teacher
    return {"teacher": teacher, "teacher_steps": 0} if teacher else {}


def knows_the_task(start: Checkpoint, config: Config) -> bool:
    return set(_tasks(config.run.env)) <= set(_tasks_learned(start, config))


def weights_for(network: Network, config: Config, start: Checkpoint) -> Inputs:
    """Those of `start` that fit, among the network's own. It says which are which."""
    trained = start.network()
    trained.hold_input_moments()
    weights, shares = transfer.carried(
        trained, _tasks_learned(start, config), network, _tasks(config.run.env)
    )
    of_body = [share for name, share in shares.items() if name.startswith("body.")]
    if not any(of_body[:1] or shares.values()):  # the first layer, which the others build on
        raise UsageError(
            f"No useful weight of {config.run.init} fits this run on {config.run.env}: "
            f"{difference(start, config, network)}."
        )
    layers: dict[str, list[str]] = {"kept in part": [], "fresh": []}
    for name, share in shares.items():
        if share < 1:
            layer = name.removeprefix("body.").removesuffix(".weight").removesuffix(".bias")
            layers["kept in part" if share else "fresh"].append(layer)
    others = [f"{how}: {', '.join(dict.fromkeys(names))}" for how, names in layers.items() if names]
    sizes = {name: parameter.numel() for name, parameter in network.named_parameters()}
    kept = round(sum(shares[name] * size for name, size in sizes.items()))
    summary = f"{kept:,} of {sum(sizes.values()):,} weights are from {config.run.init}"
    _log.info("%s", "; ".join([summary, *others]))
    return weights


def difference(checkpoint: Checkpoint, config: Config, network: Network) -> str | None:
    """The first way in which a stored agent is not built as this run's `network` is."""
    for name, value in checkpoint.config.network:
        if value != getattr(config.network, name):
            return f"its {name} is {value}, not {getattr(config.network, name)}"
    return checkpoint.interface.difference(network.interface)


def _is_game(env: Any, given: dict[str, Any]) -> bool:
    return EnvSource.find(env, given.get("backend", "sim")).is_game


def _tasks(env: object) -> tuple[str, ...]:
    return maps_in(env) or (bare_id(env),)


def _tasks_learned(start: Checkpoint, config: Config) -> tuple[str, ...]:
    """A log need not say where it is from, and is taken to be of the new run's environment."""
    before = start.config.run
    return (
        _tasks(config.run.env)[:1]
        if before.data and before.env.startswith("<")
        else _tasks(before.env)
    )
