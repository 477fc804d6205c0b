"""A run's options, and the environment that they describe."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from sc2agents.envs.environments import (
    EnvFunction,
    EnvSource,
    VectorEnv,
    bare_observation_space,
    episode_loops,
    maps_in,
    user_maps,
    user_units,
)
from sc2agents.envs.interface import Interface
from sc2agents.envs.spaces import describe, with_mask
from sc2agents.envs.wrappers import WRAPPERS
from sc2agents.learner import LearnerOptions
from sc2agents.methods import Method
from sc2agents.networks import as_read_by
from sc2agents.networks.body import NetworkOptions
from sc2agents.registry import suggesting
from sc2agents.runs.groups import (
    GameOptions,
    InterfaceOptions,
    MachineOptions,
    RunOptions,
    grouped,
    methods_for,
)
from sc2agents.runs.own_code import OwnCode
from sc2gym import spec
from sc2gym.batch import Settings
from sc2gym.errors import UsageError, check_choice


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
        return cls(*grouped(options))

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrive, (self._own_code(), self.flat())

    def _own_code(self) -> OwnCode:
        names = [("algorithm", self.run.algo), ("network", self.network.network)]
        names += [("memory", str(self.network.recurrent))]
        names += [("wrapper", name) for name in self.run.wrap]
        own_maps = (config._user_map() for config in self.by_map())
        return OwnCode.named(names, [each for each in own_maps if each])

    def _user_map(self) -> Any:
        return user_maps().get(str(self.interface.env_options.get("map_name", self.run.env)))

    def with_modules(self) -> "Config":
        """The same run, with a note of where its own code comes from."""
        return self.changed(modules=self._own_code().modules())

    @property
    def method(self) -> Method:
        return methods_for(self.run.data)[self.run.algo]

    @property
    def maps(self) -> tuple[str, ...]:
        """Empty unless the run has several."""
        return maps_in(self.run.env)

    def by_map(self) -> list["Config"]:
        """The run on each of its environments alone."""
        return [self.changed(env=name) for name in self.maps] or [self]

    def teacher_on(self, env: str) -> str | None:
        """On a map that it had no teacher for, an agent owes something to all of them."""
        teacher = self.run.teacher
        if not isinstance(teacher, dict):
            return teacher
        return teacher.get(env, teacher.get("other", ", ".join(dict.fromkeys(teacher.values()))))

    def flat(self) -> dict[str, Any]:
        """The inverse of `of`, in plain values."""
        groups = (getattr(self, field.name) for field in dataclasses.fields(self))
        return {k: v for group in groups for k, v in group.model_dump(mode="json").items()}

    def changed(self, **options: Any) -> "Config":
        return Config.of(self.flat() | options)

    def source(self, function: EnvFunction | None = None) -> EnvSource:
        """The run's environment. One that came from a function needs that function again.

        Of several maps, it is the first.
        """
        if self.maps:
            return self.by_map()[0].source()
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
        options |= {"rules": self.run.rules} if self.run.rules else {}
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
            user_units=user_units(),
        )
        return source.with_options(**options | self.interface.env_options)

    def with_rules_of_today(self, source: EnvSource) -> "Config":
        """For a new run, which plays this simulator's rules, whatever a copied config notes."""
        is_simulated = source.is_game and self.run.backend == "sim"
        for name in ("rules", "vary_rules"):
            if getattr(self.run, name) and not is_simulated:
                raise UsageError(f"{name} applies only to the simulator's maps. Leave it out.")
        return self.changed(
            vary_rules=is_simulated and self.run.vary_rules is not False,
            rules_version=spec.RULES_VERSION if is_simulated else None,
        )

    def describe(self, envs: VectorEnv) -> Interface:
        """What this run's agent sees of `envs`, and may do there."""
        options, loops = self.interface, episode_loops(envs)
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


def _arrive(code: OwnCode, flat: dict[str, Any]) -> Config:
    code.register()
    return Config.of(flat)
