"""Every upgrade of a stored format. Nothing else knows what an old file looks like.

A step takes a file from its version to the next, and writes out the values that its version
implied. So no later default can change a stored agent or a resumed run. To change a format, append
a step, which raises its version, and store fixtures with tests/released/store.py.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from sc2agents.files import check_format

Contents = dict[str, Any]
Step = Callable[[Contents], Contents]


def newest(steps: Sequence[Step]) -> int:
    """The version that is written today."""
    return len(steps) + 1


def upgraded(contents: Contents, version: Any, steps: Sequence[Step], path: Path) -> Contents:
    """What the file at `path` holds, in the newest format."""
    check_format(version, newest(steps), path)
    for step in steps[version - 1 :]:
        contents = step(contents)
    return contents


def _config_from_1(options: Contents) -> Contents:
    implied: Contents = {
        "recipe": None,
        "teacher_share": 0.5,
        "eval_every": None,
        "eval_max_steps": None,
        "wrap": [],
        "modules": [],
        "objects": 0,
        "obey_mask": True,
        "focus": False,
        "ignored_units": [],
        "suitable_targets": True,
        "ground_entropy": True,
        "network_options": {},
    }
    if "gae_lambda" in options:  # an actor-critic
        implied["popart"] = True
    return implied | options


def _config_from_2(options: Contents) -> Contents:
    implied: Contents = {
        "exploration_steps": None,
        "least_spread": 0.4,
        "learners": None,
        "ramp_share": 0.0,
        "teacher_greedy": False,
    }
    # Only a minigame has the game's settings.
    implied |= dict.fromkeys(
        ("last_action", "waits"), False if options.get("screen_size") else None
    )
    is_simulated = options.get("screen_size") and options.get("backend") == "sim"
    implied |= {"rules": {}, "vary_rules": False, "rules_version": 1 if is_simulated else None}
    options = {k: value for k, value in options.items() if k not in ("inference", "compile")}
    if options.get("network") == "objects":  # which was the relations network on objects
        options = options | {"network": "relations"}
    if "entropy_weight" in options:
        implied |= {"final_entropy_weight": 1.0, "detours": 0.0, "refusal_weight": 0.0}
    if "value_weight" in options:
        implied["least_value_loss"] = 0.0
    if "validation_share" in options:  # an offline run
        implied["columns"] = {}
    return implied | _without_actors_in_step(options)


def _without_actors_in_step(options: Contents) -> Contents:
    """Off the real game, A2C, PPO and DQN had actors, whose games made up the batch."""
    actors, each = options.get("actors"), options.get("games_per_actor")
    keeps = options.get("backend") == "sc2" or options.get("algo") == "a3c" or "max_rho" in options
    if keeps or not (actors or each):
        return options
    if options.get("algo") not in ("a2c", "ppo", "dqn"):  # the user's own, which may be like A3C
        return options | {"actors": None}
    games = (actors or 1) * (each or -(-options.get("games", 16) // (actors or 1)))
    return options | {"actors": None, "games_per_actor": None, "games": games}


def _with_fixed_moments(weights: Contents) -> Contents:
    """Format 1 set an input's mean and spread once. A huge count keeps them where they are."""
    weights = {
        name: _with_fixed_moments(value) if isinstance(value, dict) else value
        for name, value in weights.items()
    }
    for name, spread in list(weights.items()):
        if ".standardised." in str(name) and name.endswith(".spread"):
            module = name.removesuffix("spread")
            weights[module + "count"] = spread.double().new_tensor(2.0**100)
            weights[module + "variance"] = spread.double().square()
            weights[module + "resting"] = spread.new_zeros(spread.shape)
    return weights


def _checkpoint_from_1(contents: Contents) -> Contents:
    interface = {"action_form": None, "is_masked": False} | contents["interface"]
    interface["inputs"] = [{"is_stacked": False} | item for item in interface["inputs"]]
    return contents | {
        "config": _config_from_1(contents["config"]),
        "interface": interface,
        "weights": _with_fixed_moments(contents["weights"]),
        "learner": _with_fixed_moments(contents["learner"]),  # DQN's target network
        "support": _with_fixed_moments(contents.get("support", {})),
    }


def _with_a_scale_for_each_map(weights: Contents) -> Contents:
    """Format 2 had one map, and so one scale of returns."""
    changed: Contents = {}
    for name, value in weights.items():
        if isinstance(value, dict):
            value = _with_a_scale_for_each_map(value)
        elif "return_scale." in str(name):
            name, value = name.replace("scale.value", "scale.values"), value.reshape(1)
        changed[name] = value
    return changed


def _checkpoint_from_2(contents: Contents) -> Contents:
    config, functions = _config_from_2(contents["config"]), contents["interface"]["functions"]
    if len(functions) == 573:  # a user's map behind an id or a function had all of pysc2's
        config["functions"] = functions
    return contents | {
        "config": config,
        "interface": {"maps": []} | contents["interface"],
        **{
            part: _with_a_scale_for_each_map(contents[part])
            for part in ("weights", "learner", "support")
        },
    }


_UNIT_COLUMNS = (
    "type owner x y screen_x screen_y radius facing hp max_hp selected cooldown build_progress "
    "order_count order order_x order_y order_progress resources harvesters carrying"
)
_OBJECT_COLUMNS = (
    "id velocity_x velocity_y damage recent_damage order_target order_age unseen unexplored"
)


def _episode_from_1(contents: Contents) -> Contents:
    """`contents` holds the file's "meta", and the "shapes" of its arrays."""
    meta, names = contents["meta"], f"{_UNIT_COLUMNS} {_OBJECT_COLUMNS}".split()
    for key, width in (("units", len(_UNIT_COLUMNS.split())), ("objects", len(names))):
        name = f"observations/{key}"
        if meta["settings"] and contents["shapes"].get(name, ())[2:] == (width,):
            meta["observations"][name]["columns"] = names[:width]
    config = _config_from_2(_config_from_1(meta["config"]))  # each leaves a later config alone
    settings = meta["settings"] and {"waits": False} | meta["settings"]
    return contents | {"meta": meta | {"config": config, "settings": settings, "unit_names": {}}}


def traits(stored: dict[str, str]) -> dict[str, str]:
    """environment.json has no version. A minigame's lists its settings, and two are newer."""
    is_minigame = stored.keys() >= {"map_name", "step_mul", "clock", "backend", "wrappers"}
    return {"last_action": "False", "waits": "False"} | stored if is_minigame else stored


CONFIG: list[Step] = [_config_from_1, _config_from_2]
CHECKPOINT: list[Step] = [_checkpoint_from_1, _checkpoint_from_2]
EPISODE: list[Step] = [_episode_from_1]
