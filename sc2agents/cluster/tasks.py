"""The nodes of a Ray cluster that have CPUs to give, and calls on them."""

import contextlib
import dataclasses
import pickle
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import ray
from ray.exceptions import RayError, RayTaskError
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from sc2agents import registry
from sc2agents.errors import Diverged, RunFailed
from sc2gym.errors import UsageError
from sc2gym.version import VERSION

T = TypeVar("T")


@dataclasses.dataclass(frozen=True)
class Node:
    id: str
    name: str
    cpus: int
    gpus: int


def nodes() -> list[Node]:
    """A node with no CPUs, such as a head kept for the learner, plays no games and is left out."""
    found = (
        Node(
            node["NodeID"],
            f"{node['NodeManagerHostname']} ({node['NodeManagerAddress']})",
            int(node["Resources"].get("CPU", 0)),
            int(node["Resources"].get("GPU", 0)),
        )
        for node in ray.nodes()
        if node["Alive"]
    )
    return [node for node in found if node.cpus]


def cpus() -> int:
    return sum(node.cpus for node in nodes())


def check_nodes() -> None:
    """Refuse a cluster that has no CPUs, or whose nodes have not all got our version."""

    # A nested function travels by value, so it runs where this package is missing.
    def installed_version() -> str | None:
        try:
            from sc2gym.version import VERSION as version
        except ImportError:
            return None
        return version

    if not nodes():
        raise UsageError("The Ray cluster has no CPUs. Add a node with `ray start --address=...`.")
    for node, version in _on_each_node(installed_version):
        check_version(version, VERSION, f"The Ray node {node.name}")


def check_version(found: str | None, wanted: str, who: str = "It") -> None:
    if found != wanted:
        has = f"has sc2agents {found}" if found else "cannot import sc2agents"
        raise UsageError(
            f"{who} {has}, but the driver has {wanted}. Install the same version on every node, "
            "or restart that one with --num-cpus=0 to leave it out."
        )


def agreed(function: Callable[[], T], what: str) -> T:
    """What `function` returns, which must be the same on every node."""
    answers = list(_on_each_node(_unpickle_and_call, pickled(function)))
    if not answers:
        raise RunFailed("Every node of the Ray cluster that had CPUs has been lost.")
    first, answer = answers[0]
    for node, other in answers:
        if other != answer:
            raise UsageError(
                f"The Ray nodes {first.name} and {node.name} differ in {what}. Install the same on "
                "every node, or restart one with --num-cpus=0 to leave it out."
            )
    return answer


def on_any_node(function: Callable[[], T]) -> T:
    job = pickled(function)
    for node in nodes():
        with _unless_lost(node):
            return ray.get(_submit(node, _unpickle_and_call, job))
    raise RunFailed("No node of the Ray cluster is left to play on.")


def pickled(job: Any) -> bytes:
    try:
        return registry.pickled(job)
    except Exception as error:
        raise UsageError(
            f"The environment cannot be sent to Ray's nodes: {error}. Make everything it needs "
            "inside the env function."
        ) from error


@contextlib.contextmanager
def naming(node: str) -> Iterator[None]:
    """Raises as itself, with its node's name, a remote error that no new attempt would cure."""
    try:
        yield
    except RayTaskError as error:
        cause = error.cause
        if isinstance(cause, ImportError):
            cause = UsageError(f"{cause}. Install what the environment needs on every node.")
        if type(cause) in (UsageError, Diverged, RunFailed):
            raise type(cause)(f"On the Ray node {node}: {cause}") from None
        raise


@contextlib.contextmanager
def _unless_lost(node: Node) -> Iterator[None]:
    """Passes over a node that has just been lost, but not over an error that the call raised."""
    try:
        with naming(node.name):
            yield
    except RayTaskError:  # which is a RayError too
        raise
    except RayError:
        pass


def _unpickle_and_call(job: bytes) -> Any:
    """If Ray unpickled the job, a module that the node lacks would come back as a system error."""
    return pickle.loads(job)()


def _submit(node: Node, function: Callable[..., Any], *arguments: Any) -> Any:
    """Asks for no CPU, so that the call does not queue behind other people's work."""
    here = NodeAffinitySchedulingStrategy(node.id, soft=False)
    task = ray.remote(function).options(num_cpus=0, max_retries=0, scheduling_strategy=here)
    return task.remote(*arguments)


def _on_each_node(function: Callable[..., T], *arguments: Any) -> Iterator[tuple[Node, T]]:
    """Answers in order of arrival, so that a quick refusal need not wait for a slow game."""
    asked = {_submit(node, function, *arguments): node for node in nodes()}
    while asked:
        [call], _ = ray.wait(list(asked))
        node = asked.pop(call)
        with _unless_lost(node):
            yield node, ray.get(call)
