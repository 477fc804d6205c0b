"""Every option of a run. Users write them as one flat list; here they fall into groups."""

import reprlib
from collections.abc import Mapping
from typing import Any, Literal

import pydantic
from pydantic import Field, JsonValue

from sc2agents.methods import METHODS, OFFLINE_METHODS, Method
from sc2agents.networks.body import NetworkOptions
from sc2agents.options import DEFAULT, Count, Names, Options
from sc2agents.registry import suggesting
from sc2gym.batch import MAX_GAMES
from sc2gym.errors import UsageError, check_choice, unknown

MAX_ACTORS = 1024


class RunOptions(Options):
    env: str = "MoveToBeacon"  # or several maps: "A,B" or "all"
    algo: str = "a2c"
    recipe: str | None = None  # the one that the other options started from
    backend: Literal["sim", "sc2"] = "sim"
    rules: dict[str, JsonValue] = {}  # the simulator's, where they differ  # noqa: RUF012
    vary_rules: bool | None = None  # in training; by default, on the simulator
    rules_version: int | None = None  # a note of the simulator's, when the run began
    steps: Count = 300_000  # agent steps, summed over all games
    # On each map. A longer run explores as if it were this long, and polishes from then on.
    exploration_steps: Count | None = None
    seed: int = Field(0, ge=0, lt=2**63)
    init: str | None = None  # the agent whose weights training started from
    teacher: str | dict[str, str] | None = None  # an agent, or one for each map and `other`
    # Of `steps`, those spent imitating it. 0 where only the starting weights owe it anything.
    teacher_steps: Count | Literal[0] | None = None
    teacher_share: float = Field(0.5, gt=0, le=1)  # of `steps`, unless teacher_steps is set
    teacher_learning_rate: float = Field(5e-3, gt=0)
    teacher_greedy: bool = False  # not the default, since a greedy agent may get stuck
    data: str | None = None  # the log that an offline run learns from
    eval_episodes: int | None = Field(None, ge=0, le=10**6)  # at the end; 100, or 10 on sc2
    eval_every: Count | None = None  # steps between scores along the way
    eval_max_steps: Count | None = None  # where an evaluation cuts an episode short
    wrap: Names = ()  # registered wrappers, the first innermost
    modules: Names = ()  # the user's own that the run used: a note, which is never imported


class MachineOptions(Options):
    """How the work is done. These may change when a run is resumed."""

    device: str = "auto"
    learners: int | None = Field(None, ge=1, le=MAX_ACTORS)  # processes that each play and learn
    actors: int | None = Field(None, ge=0, le=MAX_ACTORS)  # processes; 0 acts in the trainer's own
    ray: str | None = None  # the cluster that they run on: HOST:PORT, auto or local
    games_per_actor: int | None = Field(None, ge=1, le=MAX_GAMES)
    threads: int | None = Field(None, ge=1, le=1024)
    bf16: bool | None = None  # by default, where it is known to be faster
    checkpoint_seconds: float = Field(30.0, ge=0)
    actor_timeout: float | None = Field(None, gt=0)  # seconds; 30, or 600 on sc2

    @pydantic.field_validator("ray")
    @classmethod
    def _none_is_no_cluster(cls, address: str | None) -> str | None:
        """So that a flag can take a resumed run off its cluster."""
        return None if address == "none" else address


class GameOptions(Options):
    """sc2gym's settings. None leaves the environment's own default."""

    screen_size: int | None = None
    minimap_size: int | None = None  # by default, the screen's
    step_mul: int | None = None
    screen_layers: Names | None = None
    minimap_layers: Names | None = None
    unit_list: int | None = None
    clock: bool | None = None
    last_action: bool | None = None
    waits: bool | None = None


class InterfaceOptions(Options):
    layout: Literal["NCHW", "NHWC"] | None = None
    objects: int = Field(0, ge=0, le=1024)  # rows of a list that is read off the feature layers
    functions: Names | None = None  # by default, all that occur in the minigames
    fixed_arguments: Names = ()  # always 0
    hidden_inputs: Names = ()  # observed, but kept from the network
    obey_mask: bool = True  # the environment's own action mask, if it has one
    env_options: dict[str, JsonValue] = {}  # more arguments for gymnasium.make  # noqa: RUF012


def grouped(options: Mapping[str, Any]) -> list[Any]:
    """Checks flat `options`, and gives the groups above, the network's and the algorithm's."""
    algo = options.get("algo", RunOptions().algo)
    methods = methods_for(options.get("data"))
    with suggesting(options.get("modules")):
        check_choice("algorithm", algo, methods)
    groups = (RunOptions, MachineOptions, GameOptions, InterfaceOptions, NetworkOptions)
    groups += (methods[algo].options,)  # type: ignore[assignment]
    known = [name for group in groups for name in group.model_fields]
    for name in options:
        if name not in known:
            raise _unknown_option(name, algo, known, methods)
    options = {name: value for name, value in options.items() if value is not DEFAULT}
    return [_checked(group, options) for group in groups]


def methods_for(data: object) -> dict[str, Method]:
    return METHODS if data is None else OFFLINE_METHODS


def _checked(group: type[Options], options: Mapping[str, Any]) -> Any:
    try:
        return group(**{name: options[name] for name in group.model_fields if name in options})
    except pydantic.ValidationError as invalid:
        error = invalid.errors()[0]
        name, reason = str(error["loc"][0]), error["msg"].removeprefix("Value error, ")
        reason = reason.replace("Input should", "it should")
        raise UsageError(f"{name} cannot be {reprlib.repr(options[name])}: {reason}.") from None


def _unknown_option(
    name: object, algo: str, known: list[str], methods: dict[str, Method]
) -> UsageError:
    if owners := [key for key, method in methods.items() if name in method.options.model_fields]:
        return UsageError(f"{name} is an option of {' and '.join(owners)}, not of {algo}.")
    return unknown("option", name, known)
