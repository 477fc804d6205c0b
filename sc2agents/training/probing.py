"""Finds out what a run's environment is, by making one copy of it."""

import contextlib
import dataclasses
import functools
from typing import NamedTuple

from sc2agents.envs.environments import EnvSource, backend_of, game_settings, game_version
from sc2agents.envs.interface import Interface
from sc2agents.envs.normalisers import Normalisers
from sc2agents.networks import default_network
from sc2agents.runs.config import Config
from sc2gym.batch import Settings
from sc2gym.errors import UsageError


class Found(NamedTuple):
    interface: Interface
    settings: Settings | None
    backend: str
    game_version: str | None
    moments: list[float]  # the blank ones of any NormalizeObservation


def probe(config: Config, source: EnvSource) -> Found:
    """On every machine that will play."""
    if config.machine.ray is None:
        return probe_here(config, source)
    from sc2agents.cluster import tasks

    question = functools.partial(probe_here, config, source)
    return tasks.agreed(question, f"what {source.name} is")


def probe_here(config: Config, source: EnvSource) -> Found:
    if config.maps:
        return _shared(config, [probe_here(each, each.source()) for each in config.by_map()])
    with contextlib.closing(source.make_vec(1)) as envs:
        settings, moments = game_settings(envs), Normalisers(envs).moments().tolist()
        return Found(config.explore(envs), settings, backend_of(envs), game_version(envs), moments)


def _shared(config: Config, by_map: list[Found]) -> Found:
    """The clock is the longest map's on all of them, or it would tell the policy which it is on."""
    if config.method.learner.learns_action_values:
        raise UsageError(
            f"{config.run.algo} learns one map at a time. For several, use a2c, a3c, ppo or impala."
        )
    found = max(by_map, key=lambda each: [item.scale for item in each.interface.inputs_of("clock")])
    if found.moments:
        raise UsageError("NormalizeObservation keeps one map's statistics. Leave it out.")
    for name, each in zip(config.maps, by_map, strict=True):
        if difference := each.interface.difference(found.interface):
            raise UsageError(f"One agent cannot play {name} with the other maps: {difference}.")
    return found._replace(interface=dataclasses.replace(found.interface, maps=config.maps))


def settled(config: Config, source: EnvSource, found: Found) -> Config:
    """With what was left to the environment written out, so that no later default alters it."""
    config = config.with_settings(found.settings if source.is_game else None)
    if config.network.network == "auto":
        config = config.changed(network=default_network(found.interface))
    return config.with_modules()
