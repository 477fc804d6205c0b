"""Joins a Ray cluster, or starts one that keeps to this machine. Importing this needs no Ray."""

import contextlib
import importlib
import logging
import os
import socket
import urllib.parse
from collections.abc import Iterator
from typing import Any

from sc2agents.cluster.nodes import keeping_to_loopback, own_node
from sc2agents.machine import devices
from sc2gym.errors import UsageError

_PATIENCE_SECONDS = 5
_START_ONE = "Start a cluster with `ray start --head`, or use --ray=local."


@contextlib.contextmanager
def connected(address: str) -> Iterator[None]:
    """`address` is HOST:PORT, "auto" or "local". A connection that the caller made is left open."""
    # Ray would replace print with a function of its own, which a map's compiled rules cannot call.
    os.environ.setdefault("RAY_TQDM_PATCH_PRINT", "0")
    try:
        ray = importlib.import_module("ray")
    except ImportError:
        raise UsageError("--ray needs Ray. Install it with: pip install 'sc2agents[ray]'") from None
    if ray.is_initialized():
        if address not in ("auto", current := ray.get_runtime_context().gcs_address):
            raise UsageError(
                f"This process is already connected to Ray at {current}, so it cannot use "
                f"{address}. Pass ray='auto', or call ray.shutdown() first."
            )
        yield
        return
    with contextlib.ExitStack() as guard:
        try:
            if address == "local":
                guard.enter_context(own_node(lambda: _start(ray)))
            else:
                with keeping_to_loopback():
                    _join(ray, address)
            yield
        finally:
            ray.shutdown(wait_for_processes=True)


def _start(ray: Any) -> None:
    ray.init(
        "local",
        num_cpus=devices.usable_cores(),
        resources={"TPU": 0},  # a TPU would be looked up in Google's metadata service
        include_dashboard=False,
        _system_config={"worker_niceness": 0},  # or any busy program would starve the actors
        logging_level=logging.ERROR,
    )


def _join(ray: Any, address: str) -> None:
    from ray._private import services

    if address == "auto":
        try:
            address = services.get_ray_address_from_environment("auto", None)
        except ConnectionError:
            raise UsageError(f"--ray=auto found no Ray on this machine. {_START_ONE}") from None
    try:
        if not _node_ids(ray, address) & set(services.find_node_ids()):
            raise UsageError(
                f"This machine is not a node of the Ray cluster at {address}. Join it first with: "
                f"ray start --address={address} --num-cpus=0"
            )
        ray.init(address, logging_level=logging.ERROR)
    except (ConnectionError, RuntimeError, ray.exceptions.RayError) as error:
        cause = " ".join(str(error).split())  # a wrong token, or another version of Ray or Python
        raise UsageError(f"Cannot join the Ray cluster at {address}: {cause}") from None


def _node_ids(ray: Any, address: str) -> set[str]:
    """Asks the head for its nodes. Left to itself, `ray.init` retries a bad address for minutes."""
    import grpc
    from ray._private import grpc_utils, ray_constants

    try:
        socket.create_connection(_host_and_port(address), _PATIENCE_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise UsageError(f"No Ray cluster answers at {address}: {error}. {_START_ONE}") from None
    try:
        with grpc_utils.init_grpc_channel(address, ray_constants.GLOBAL_GRPC_OPTIONS) as channel:
            grpc.channel_ready_future(channel).result(_PATIENCE_SECONDS)
        nodes = ray._raylet.GcsClient(address=address).get_all_node_info(_PATIENCE_SECONDS)
    except (grpc.FutureTimeoutError, ray.exceptions.RpcError):
        raise UsageError(
            f"Something listens at {address}, but it does not answer as a Ray head. Give the "
            "address that `ray start --head` printed, whose port is 6379 by default."
        ) from None
    return {node.hex() for node in nodes}


def _host_and_port(address: str) -> tuple[str, int]:
    with contextlib.suppress(ValueError):
        parts = urllib.parse.urlsplit(f"//{address}")
        if parts.hostname and parts.port and parts.netloc == address:
            return parts.hostname, parts.port
    raise UsageError(
        f"--ray takes the head's HOST:PORT, auto or local, not {address!r}. Run the command on a "
        "node of the cluster: Ray Client's ray:// addresses would relay every rollout."
    )
