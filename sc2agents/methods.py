"""The one table that pairs each algorithm with a way of getting experience."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple, TypeVar, get_type_hints

import pydantic

from sc2agents.algorithms.a2c import A2C, A2COptions
from sc2agents.algorithms.a3c import A3COptions
from sc2agents.algorithms.bc import BC, BCOptions
from sc2agents.algorithms.bcq import BCQ, BCQOptions, OfflineDQN, OfflineDQNOptions
from sc2agents.algorithms.dqn import DQN, DQNOptions
from sc2agents.algorithms.impala import Impala, ImpalaOptions
from sc2agents.algorithms.ppo import PPO, PPOOptions
from sc2agents.learner import Learner, LearnerOptions
from sc2agents.registry import Registry
from sc2gym.errors import UsageError, check_choice

LearnerT = TypeVar("LearnerT", bound=type[Learner[Any]])


class Method(NamedTuple):
    learner: type[Learner[Any]]
    options: type[LearnerOptions]
    runner: Literal["in_step", "hogwild", "asynchronous", "dataset"]
    like: str | None = None  # for a user's algorithm, the one of ours whose recipes it takes


_ONLINE = {
    "a2c": Method(A2C, A2COptions, "in_step"),
    "a3c": Method(A2C, A3COptions, "hogwild"),
    "ppo": Method(PPO, PPOOptions, "in_step"),
    "impala": Method(Impala, ImpalaOptions, "asynchronous"),
    "dqn": Method(DQN, DQNOptions, "in_step"),
}
METHODS = Registry("algorithm", _ONLINE)
OFFLINE_METHODS = {
    "bc": Method(BC, BCOptions, "dataset"),
    "dqn": Method(OfflineDQN, OfflineDQNOptions, "dataset"),
    "bcq": Method(BCQ, BCQOptions, "dataset"),
}


def register_algorithm(name: str, like: str | None = None) -> Callable[[LearnerT], LearnerT]:
    """Offer a subclass of A2C, PPO, Impala or DQN as `--algo=NAME`.

    It takes the options, recipes and runner of `like`, which is by default the algorithm that it
    subclasses. The annotated attributes of a nested `class Options` become further options.
    """
    METHODS.check_name(name)

    def register(learner: LearnerT) -> LearnerT:
        ancestors = getattr(learner, "__mro__", ())
        parents = [key for base in ancestors for key, it in METHODS.items() if it.learner is base]
        if not parents:
            raise UsageError(
                f"An algorithm subclasses sc2agents.A2C, PPO, Impala or DQN. {learner!r} does not."
            )
        model = parents[0] if like is None else like
        check_choice("algorithm", model, METHODS)
        parent = METHODS[model]
        if not issubclass(learner, parent.learner):
            raise UsageError(
                f"{learner.__name__} cannot be like {model}, since it does not subclass "
                f"{parent.learner.__name__}. Use like={parents[0]!r}."
            )
        options = _with_options_of(learner, parent.options)
        METHODS.add(name, Method(learner, options, parent.runner, parent.like or model), learner)
        return learner

    return register


def _with_options_of(learner: type, inherited: type[LearnerOptions]) -> type[LearnerOptions]:
    if (own := getattr(learner, "Options", None)) is None:
        return inherited
    if issubclass(own, LearnerOptions):
        return own  # type: ignore[no-any-return]
    hints = get_type_hints(own, include_extras=True)
    for name in hints.keys() ^ {name for name in dir(own) if not name.startswith("_")}:
        raise UsageError(f"Give the option {name} a type and a default, like `{name}: float = 1`.")
    fields: Any = {name: (hint, getattr(own, name)) for name, hint in hints.items()}
    return pydantic.create_model(f"{learner.__name__}Options", __base__=inherited, **fields)  # type: ignore[no-any-return]


def algorithm_name(algo: Any) -> Any:
    """Lets a class stand for its name."""
    ours = (name for name, method in _ONLINE.items() if method.learner is algo)
    return next(ours, None) or METHODS.name_for(algo, register_algorithm)
