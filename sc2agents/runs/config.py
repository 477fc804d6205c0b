"""Every option of a run. Users write them as one flat list; here they fall into groups."""

import dataclasses
import reprlib
from collections.abc import Mapping
from typing import Any, Literal

import pydantic
from pydantic import Field, JsonValue

from sc2agents.envs.environments import (
    EnvFunction,
    EnvSource,
    VectorEnv,
    bare_observation_space,
    episode_loops,
    game_settings,
    register_if_new,
    user_maps,
)
from sc2agents.envs.interface import Interface
from sc2agents.envs.spaces import describe, with_mask
from sc2agents.envs.wrappers import WRAPPERS
from sc2agents.learner import LearnerOptions
from sc2agents.methods import METHODS, OFFLINE_METHODS, Method
from sc2agents.networks import as_read_by
from sc2agents.networks.body import NetworkOptions
from sc2agents.options import DEFAULT, Count, Names, Options
from sc2agents.registry import REGISTRIES, modules_behind, suggesting
from sc2gym import spec
from sc2gym.batch import MAX_GAMES, Settings
from sc2gym.errors import UsageError, check_choice, unknown

MAX_ACTORS = 1024


class RunOptions(Options):
    env: str = "MoveToBeacon"
    algo: str = "a2c"
    recipe: str | None = None  # the one that the other options started from
    backend: Literal["sim", "sc2"] = "sim"
    steps: Count = 300_000  # agent steps, summed over all games
    seed: int = Field(0, ge=0, lt=2**63)
    init: str | None = None  # the agent whose weights training started from
    teacher: Literal["scripted"] | None = None
    # Of `steps`, those spent imitating it. 0 where only the starting weights owe it anything.
    teacher_steps: Count | Literal[0] | None = None
    teacher_share: float = Field(0.5, gt=0, le=1)  # of `steps`, unless teacher_steps is set
    teacher_learning_rate: float = Field(5e-3, gt=0)
    data: str | None = None  # the log that an offline run learns from
    eval_episodes: int | None = Field(None, ge=0, le=10**6)  # at the end; 100, or 10 on sc2
    eval_every: Count | None = None  # steps between scores along the way
    eval_max_steps: Count | None = None  # where an evaluation cuts an episode short
    wrap: Names = ()  # registered wrappers, the first innermost
    modules: Names = ()  # the user's own that the run used: a note, which is never imported


class MachineOptions(Options):
    """How the work is done. These may change when a run is resumed."""

    device: str = "auto"
    actors: int | None = Field(None, ge=0, le=MAX_ACTORS)  # processes; 0 acts in the trainer's own
    ray: str | None = None  # the cluster that actors run on: HOST:PORT, auto or local
    games_per_actor: int | None = Field(None, ge=1, le=MAX_GAMES)
    inference: Literal["auto", "actor", "learner"] = "auto"  # where the acting network runs
    threads: int | None = Field(None, ge=1, le=1024)
    bf16: bool | None = None  # by default, where it is known to be faster
    compile: bool = False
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


class InterfaceOptions(Options):
    layout: Literal["NCHW", "NHWC"] | None = None
    objects: int = Field(0, ge=0, le=1024)  # rows of a list that is read off the feature layers
    functions: Names | None = None  # by default, all that occur in the minigames
    fixed_arguments: Names = ()  # always 0
    hidden_inputs: Names = ()  # observed, but kept from the network
    obey_mask: bool = True  # the environment's own action mask, if it has one
    env_options: dict[str, JsonValue] = {}  # more arguments for gymnasium.make  # noqa: RUF012


@dataclasses.dataclass(frozen=True)
class Config:
    run: RunOptions
    machine: MachineOptions
    game: GameOptions
    interface: InterfaceOptions
    network: NetworkOptions
    learner: LearnerOptions

    @classmethod
    def of(cls, options: Mapping[str, Any]) -> "Config":
        algo = options.get("algo", RunOptions().algo)
        methods = _methods(options.get("data"))
        with suggesting(options.get("modules")):
            check_choice("algorithm", algo, methods)
        groups = (RunOptions, MachineOptions, GameOptions, InterfaceOptions, NetworkOptions)
        groups += (methods[algo].options,)  # type: ignore[assignment]
        known = [name for group in groups for name in group.model_fields]
        for name in options:
            if name not in known:
                raise _unknown_option(name, algo, known, methods)
        options = {name: value for name, value in options.items() if value is not DEFAULT}
        return cls(*(_checked(group, options) for group in groups))

    def __reduce__(self) -> tuple[Any, ...]:
        """A config takes the user's code that it names along to another process."""
        return _arrive, (self._own_code(), self._user_map(), self.flat())

    def _own_code(self) -> list[tuple[str, str, Any, Any]]:
        """The kind, name, entry and source of each registered thing that the run uses."""
        names = [("algorithm", self.run.algo), ("network", self.network.network)]
        return [
            (kind, name, REGISTRIES[kind][name], REGISTRIES[kind].sources[name])
            for kind, name in (*names, *(("wrapper", name) for name in self.run.wrap))
            if kind in REGISTRIES and name in REGISTRIES[kind].sources
        ]

    def _user_map(self) -> Any:
        return user_maps().get(str(self.interface.env_options.get("map_name", self.run.env)))

    def with_modules(self) -> "Config":
        """The same run, with a note of where its own code comes from."""
        sources = [source for *_, source in self._own_code()]
        if user_map := self._user_map():
            sources.append(user_map.each_loop)
        return self.changed(modules=modules_behind(sources))

    @property
    def method(self) -> Method:
        return _methods(self.run.data)[self.run.algo]

    def flat(self) -> dict[str, Any]:
        """The inverse of `of`, in plain values."""
        groups = (getattr(self, field.name) for field in dataclasses.fields(self))
        return {k: v for group in groups for k, v in group.model_dump(mode="json").items()}

    def changed(self, **options: Any) -> "Config":
        return Config.of(self.flat() | options)

    def source(self, function: EnvFunction | None = None) -> EnvSource:
        """The run's environment. One that came from a function needs that function again."""
        if function is None and self.run.env.startswith("<"):
            raise UsageError(
                f"This agent was trained on {self.run.env}, which a checkpoint cannot hold. "
                "Name the environment with --env, or pass env=... in Python."
            )
        with suggesting(self.run.modules):
            source = EnvSource.find(function or self.run.env, self.run.backend)
            for name in self.run.wrap:
                check_choice("wrapper", name, WRAPPERS)
        options = self.game.model_dump(exclude_none=True)
        if source.is_game:
            if "screen_size" in options:
                options.setdefault("minimap_size", options["screen_size"])
            options |= {"backend": self.run.backend, "layout": self.interface.layout or "NCHW"}
        elif options or self.run.backend != "sim":
            raise UsageError(
                f"{next(iter(options), 'backend')} applies to the minigames and sc2gym's ids, "
                f"not to {source.name}. Leave it out."
            )
        source = dataclasses.replace(
            source,
            objects=self.interface.objects,
            wraps=tuple((name, WRAPPERS[name]) for name in self.run.wrap),
            user_map=self._user_map(),
        )
        return source.with_options(**options | self.interface.env_options)

    def describe(self, envs: VectorEnv) -> Interface:
        """What this run's agent sees of `envs`, and may do there."""
        options, loops, settings = self.interface, episode_loops(envs), game_settings(envs)
        if settings and settings.map_name not in (*spec.MINIGAMES, self.run.env):
            loops = None  # agents stored for a map behind an id or a function have every function
        interface = describe(
            envs.single_observation_space,
            envs.single_action_space,
            layout=options.layout,
            functions=options.functions or (spec.MINIGAME_FUNCTIONS if loops else None),
            fixed_arguments=options.fixed_arguments,
            hidden_inputs=options.hidden_inputs,
            episode_loops=loops,
            bare_space=bare_observation_space(envs),
        )
        return as_read_by(interface, self.network)

    def explore(self, envs: VectorEnv) -> Interface:
        """`describe` for a new agent, which obeys a mask if there is one. It may reset `envs`."""
        interface = self.describe(envs)
        return with_mask(interface, envs) if self.interface.obey_mask else interface

    def with_settings(self, settings: Settings | None) -> "Config":
        """The same run with the game's defaults written out, so that no later default alters it."""
        if settings is None:
            return self
        return self.changed(**{name: getattr(settings, name) for name in GameOptions.model_fields})


def _arrive(code: list[tuple[str, str, Any, Any]], user_map: Any, flat: dict[str, Any]) -> Config:
    for kind, name, entry, source in code:
        REGISTRIES[kind].add(name, entry, source)
    register_if_new(user_map)
    return Config.of(flat)


def _methods(data: object) -> dict[str, Method]:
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
