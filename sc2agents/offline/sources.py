"""Opens the data of an offline run, and works out the options that the data implies."""

import contextlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from sc2agents.algorithms.logged import LoggedOptions
from sc2agents.datasets import recordings
from sc2agents.datasets.csv_log import read_csv
from sc2agents.datasets.dataset import Dataset
from sc2agents.datasets.episodes import Episode
from sc2agents.envs.environments import EnvFunction, time_limit
from sc2agents.envs.interface import Interface
from sc2agents.networks import reads
from sc2agents.runs.config import Config
from sc2agents.runs.groups import GameOptions, InterfaceOptions
from sc2gym.errors import UsageError
from sc2gym.games import SC2_OPTIONS
from sc2gym.spec import MINIGAMES

_UNKNOWN_ENV = "<a CSV log>"
# A table's network is so small that a batch four times as large takes hardly longer.
_LARGE_BATCHES = {"batch_size": 512, "target_rate": 0.08, "learning_rate": 2e-3}


class Source(NamedTuple):
    config: Config
    data: Dataset
    backend: str  # where the data came from; "log" for a CSV


def open_source(path: Path, given: Mapping[str, Any], function: EnvFunction | None) -> Source:
    """`given` holds the user's options, or those of the run that is being resumed."""
    Config.of(given)  # a wrong option is refused before a large file is read
    if path.is_dir() or path.suffix.lower() == ".npz":
        return _recorded(recordings.open_episodes(path), given, function)
    return _tabulated(path, given, function)


def _tabulated(path: Path, given: Mapping[str, Any], function: EnvFunction | None) -> Source:
    defaults: dict[str, Any] = {"env": _UNKNOWN_ENV}
    if "batch_size" not in given:
        defaults |= {k: v for k, v in _LARGE_BATCHES.items() if k in Config.of(given).flat()}
    config = Config.of(defaults | dict(given))
    options = config.learner
    assert isinstance(options, LoggedOptions)
    num_actions, wanted, limit = options.num_actions, None, None
    if function or not config.run.env.startswith("<"):
        wanted, limit = _probe(config, function)
        num_actions = num_actions or wanted.heads[0].size
        config = config.changed(num_actions=num_actions)
    data = read_csv(path, num_actions, options.time_limit, options.columns, limit)
    if wanted and (difference := data.interface.difference(wanted)):
        raise UsageError(f"{path} is no log of {config.run.env}: {difference}. Leave out --env.")
    return Source(config, data, "log")


def _recorded(
    episodes: list[Episode], given: Mapping[str, Any], function: EnvFunction | None
) -> Source:
    meta = episodes[0].meta
    for name in ("num_actions", "time_limit", "columns"):
        if given.get(name) not in (None, {}):
            raise UsageError(f"{name} applies to a CSV. Recorded episodes state it. Leave it out.")
    names = ("backend", "modules", *GameOptions.model_fields, *InterfaceOptions.model_fields)
    options: dict[str, Any] = {name: meta.config[name] for name in names if name in meta.config}
    options["env"] = meta.env
    options["teacher"] = next((e.meta.teacher for e in episodes if e.meta.teacher), None)
    if meta.action_form == "function":
        options["functions"] = list(
            dict.fromkeys([*meta.functions, *recordings.functions_called(episodes)])
        )
        fixed = options.get("fixed_arguments")
        if any(episode.meta.config.get("fixed_arguments") != fixed for episode in episodes):
            options["fixed_arguments"] = ()
        options |= _inputs_to_read(episodes[0], Config.of(given))
    config = Config.of(options | dict(given))
    data = recordings.read_episodes(episodes, _probe(config, function)[0])
    return Source(config, data, meta.backend)


def _inputs_to_read(episode: Episode, config: Config) -> dict[str, Any]:
    """A network reads either the layers, or a list of units or objects, which is far faster."""
    shown = {part.path[0] for part in episode.meta.observations.values() if part.path}
    layers = [name for name in ("screen", "minimap") if name in shown]
    network = config.network.network
    by_default = network == "auto" and config.method.learner.learns_action_values
    reads_layers = by_default or reads(network) == "pictures"
    if episode.meta.config.get("objects"):  # which take the place of the layers
        return {"hidden_inputs": []} | ({"objects": 0} if reads_layers else {})
    if "units" not in shown or not layers:
        return {"hidden_inputs": []}
    return {"hidden_inputs": ["units"] if reads_layers else layers}


def _probe(config: Config, function: EnvFunction | None) -> tuple[Interface, int | None]:
    """The environment's interface and time limit. No step is played, and no real game started."""
    if config.source(function).map_name in MINIGAMES:
        kept = {k: v for k, v in config.interface.env_options.items() if k not in SC2_OPTIONS}
        config = config.changed(backend="sim", env_options=kept)
    with contextlib.closing(config.source(function).make_vec(1)) as probe:
        return config.explore(probe), time_limit(probe)
