"""`record`: plays episodes and saves each as a file."""

import contextlib
import dataclasses
import functools
import operator
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np
from tqdm import tqdm

from sc2agents.agents import Agent, Player, TrainedAgent
from sc2agents.datasets.episodes import MAX_STEPS, EpisodeWriter, KeyPath, Meta, Part
from sc2agents.envs.environments import (
    EnvFunction,
    VectorEnv,
    backend_of,
    game_settings,
    game_version,
    innermost,
)
from sc2agents.envs.forms import Form
from sc2agents.envs.spaces import leaves_of
from sc2agents.envs.wrappers import own_rewards
from sc2agents.errors import RunFailed
from sc2agents.evaluation import MAX_EPISODES, MOST_FAULTS_IN_A_ROW, episode_seed, prepared
from sc2agents.files import writing
from sc2agents.replay.thoughts import Thinker
from sc2agents.runners.collector import faults_in
from sc2gym import spec
from sc2gym.errors import UsageError, check_integer
from sc2gym.objects.columns import ObjectColumn, ObjectList
from sc2gym.spaces import FeatureLayers, FunctionCalls, Pixel, Point, UnitList
from sc2gym.version import VERSION

_ACTION_FORMS: dict[type, Any] = {FunctionCalls: "function", Pixel: "pixel", Point: "point"}


def record(
    agent: Agent | str | Path | Player,
    out: str | Path,
    episodes: int = 1,
    seed: int = 0,
    *,
    first: int = 0,
    env: str | EnvFunction | None = None,
    backend: str | None = None,
    greedy: bool = False,
    progress: bool = False,
) -> list[Path]:
    """Play `episodes` episodes into the folder `out`, and return their files.

    `agent` may be anything that `load` takes, such as a function from observation to action.
    The episodes are those that `evaluate` plays with this `seed`, from number `first` on.
    """
    episodes = check_integer("episodes", episodes, 1, MAX_EPISODES)
    seed = check_integer("seed", seed, 0, 2**63 - 1)
    first = check_integer("An episode's number", first, 0, MAX_EPISODES - 1)
    paths = {number: episode_path(out, seed, number) for number in range(first, first + episodes)}
    player = prepared(agent, env, backend, seed)
    with contextlib.closing(player.source().make_vec(1, seed)) as envs:
        player.check_fits(envs)
        with writing(paths[first]):
            taken = next((path for path in paths.values() if path.exists()), None)
        if taken:
            raise UsageError(f"{taken} already exists. Choose another --out, or another --seed.")
        meta = describe(player, envs, greedy)
        bar = tqdm(paths.items(), unit="episode", leave=False, disable=not progress or None)
        for number, path in bar:
            meta = numbered(meta, seed, number)
            with played(player, envs, meta) as writer:
                writer.save(path, meta)
    return list(paths.values())


def episode_path(folder: str | Path, seed: int, episode: int) -> Path:
    return Path(folder).expanduser() / f"{f'seed{seed}_' if seed else ''}episode_{episode:06}.npz"


def numbered(meta: Meta, seed: int, episode: int) -> Meta:
    return dataclasses.replace(meta, seed=episode_seed(seed, episode), origin=(seed, episode))


def describe(agent: Agent, envs: VectorEnv, greedy: bool) -> Meta:
    settings, source = game_settings(envs), agent.source()
    is_scripted = agent.name == "scripted" and not isinstance(agent, TrainedAgent)
    parts = {
        "/".join(["observations", *map(str, path)]): _part(path, space)
        for path, space in (*leaves_of(envs.single_observation_space, ()), *_layers_behind(envs))
    }
    return Meta(
        env=source.name,
        backend=backend_of(envs),
        game_version=game_version(envs),
        agent=agent.name.encode(errors="replace").decode(),  # a path need not be UTF-8
        scripted=is_scripted,
        teacher="scripted" if is_scripted else agent.config.teacher_on(source.name),
        train_steps=agent.train_steps,
        seed=0,
        greedy=greedy,
        config=agent.config.with_settings(settings if source.is_game else None).flat(),
        settings=dataclasses.asdict(settings) if settings else None,
        observations=parts,
        action_form=_ACTION_FORMS.get(type(envs.single_action_space), "other"),
        functions=agent.network.interface.functions if isinstance(agent, TrainedAgent) else (),
        unit_names={n: name for n, name in spec.UNIT_NAMES.items() if name not in spec.UNIT_TYPES},
        version=VERSION,
    )


def _part(path: KeyPath, space: gym.Space[Any]) -> Part:
    if isinstance(space, FeatureLayers):
        return Part(path, space.layout, space.layers)  # type: ignore[arg-type]
    columns = (
        [*spec.UnitColumn, *ObjectColumn][: space.columns] if isinstance(space, UnitList) else []
    )
    return Part(path, columns=tuple(column.name.lower() for column in columns))


def _layers_behind(envs: VectorEnv) -> list[tuple[tuple[str], FeatureLayers]]:
    """Of an agent that sees a list of objects, the layers that they were read from."""
    leaves = leaves_of(envs.single_observation_space, ())
    if not game_settings(envs) or not any(isinstance(space, ObjectList) for _, space in leaves):
        return []
    game = innermost(envs)
    spaces = getattr(game, "single_observation_space", game.observation_space)
    return [((key,), space) for key, space in spaces.items() if isinstance(space, FeatureLayers)]


@contextlib.contextmanager
def played(agent: Agent, envs: VectorEnv, meta: Meta) -> Iterator[EpisodeWriter]:
    """One whole episode, ready to be saved."""
    for _ in range(MOST_FAULTS_IN_A_ROW):
        with contextlib.closing(EpisodeWriter()) as writer:
            if _play(agent, envs, meta, writer):
                yield writer
                return
    raise RunFailed(f"The game broke down in {MOST_FAULTS_IN_A_ROW} episodes running.")


def _play(agent: Agent, envs: VectorEnv, meta: Meta, writer: EpisodeWriter) -> bool:
    """Whether the episode reached its end, rather than being cut short by a broken game."""
    game = innermost(envs) if meta.settings else None
    has_objects = bool(_layers_behind(envs))
    form = Form.of(envs.single_action_space)
    thinker = Thinker(agent, envs.single_action_space, meta.greedy, writer)

    def add_state(observations: Any) -> None:
        if game and has_objects:
            bare = {key: part[None] for key, part in game.observation().items()}
            observations = bare | observations
        for name, part in meta.observations.items():
            writer.add(name, functools.reduce(operator.getitem, part.path, observations)[0])
        if game:
            writer.add_scene(game.scene())

    agent.seed_games([meta.seed])
    agent.reset()
    observations, info = envs.reset(seed=meta.seed)
    add_state(observations)
    for step in range(MAX_STEPS):
        actions = thinker.act(observations, agent.mask_for(envs, info))
        writer.add("actions", form.flat(actions)[0])
        onlooker = functools.partial(writer.add_glimpse, step)
        with game.watching(onlooker) if game else contextlib.nullcontext():
            observations, rewards, terminated, truncated, info = envs.step(actions)
        if faults_in(info, 1)[0]:
            return False
        reward = own_rewards(info, rewards)[0]
        rows = {"rewards": reward, "terminated": terminated[0], "truncated": truncated[0]}
        if game and "rejection" in info:
            rows["rejections"] = np.array(info["rejection"][0], "S64")
        for name, row in rows.items():
            writer.add(name, row)
        add_state(observations)
        if terminated[0] or truncated[0]:
            thinker.flush()
            return True
    raise UsageError(
        f"An episode of {meta.env} went on past {MAX_STEPS:,} steps, the limit for a recording. "
        "Wrap the environment in gymnasium.wrappers.TimeLimit."
    )
