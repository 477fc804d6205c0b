"""A checkpoint: one file that describes an agent and can resume its training."""

import contextlib
import dataclasses
import io
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pydantic
import torch
from torch import Tensor

from sc2agents.envs.interface import Interface
from sc2agents.errors import Diverged
from sc2agents.files import write_atomically
from sc2agents.learner import Learner
from sc2agents.machine.devices import on_cpu
from sc2agents.networks import build_network
from sc2agents.networks.network import Network
from sc2agents.runs import migrations
from sc2agents.runs.config import Config
from sc2agents.runs.metrics import Counters
from sc2gym.errors import UsageError
from sc2gym.games import check_memory
from sc2gym.version import VERSION

_KIND = "sc2agents checkpoint"


@dataclasses.dataclass
class Checkpoint:
    config: Config
    interface: Interface
    weights: dict[str, Tensor]
    learner: dict[str, Any]  # the optimiser's moments and whatever else the algorithm keeps
    counters: Counters
    backend: str  # what it was trained on
    metrics_bytes: int = 0  # the length of the metrics file when this was written
    support: dict[str, Tensor] = dataclasses.field(default_factory=dict)  # of an offline agent
    moments: list[float] = dataclasses.field(default_factory=list)  # see envs/normalisers.py

    def network(self) -> Network:
        with torch.random.fork_rng(devices=[]):  # loading should not disturb the caller's seed
            network = build_network(self.interface, self.config.network)
        try:
            network.load_state_dict(self.weights)
        except RuntimeError as error:
            detail = str(error).splitlines()[-1].strip()
            raise UsageError(f"The checkpoint's weights do not fit its network: {detail}") from None
        return network

    @contextlib.contextmanager
    def restoring(self, learner: Learner[Any]) -> Iterator[None]:
        """Around the loading of `self.learner`, whose faults would else show only in an update."""
        try:
            yield
            for parameter, moments in learner.optimiser.rule.state.items():
                for name, moment in moments.items():
                    moment = torch.as_tensor(moment)
                    if not (moment >= 0 if name == "step" else moment.shape == parameter.shape):
                        raise ValueError(name)
        except (AttributeError, LookupError, RuntimeError, TypeError, ValueError) as error:
            raise UsageError(
                f"The checkpoint's record of its learner is damaged ({type(error).__name__}). "
                "Start a new run from its weights with --init."
            ) from error

    def _check_values(self) -> None:
        interface = self.interface
        sizes = [head.size for head in interface.heads] + [*interface.action_shape]
        sizes += [side for item in interface.inputs for side in item.shape]
        counts = [*dataclasses.astuple(self.counters), self.metrics_bytes]
        if not (
            interface.heads
            and interface.inputs
            and np.dtype(interface.action_dtype).kind in "iu"
            and all(0 <= size < 2**31 for size in sizes)
            and all(0 <= count < 2**62 for count in counts)
            and np.isfinite(self.moments).all()
            and all(tensor.isfinite().all() for tensor in self.weights.values())
            and all(isinstance(tensor, Tensor) for tensor in self.support.values())
        ):
            raise ValueError("it holds a value that training cannot write")

    def save(self, path: Path) -> None:
        if not all(tensor.isfinite().all() for tensor in self.weights.values()):
            raise Diverged("A weight is NaN or infinite. Try a lower learning_rate.")
        contents = {
            "kind": _KIND,
            "format": migrations.newest(migrations.CHECKPOINT),
            "version": VERSION,
            "config": self.config.flat(),
            "interface": pydantic.TypeAdapter(Interface).dump_python(self.interface, mode="json"),
            "weights": on_cpu(self.weights),
            "learner": on_cpu(self.learner),
            "counters": dataclasses.asdict(self.counters),
            "backend": self.backend,
            "metrics_bytes": self.metrics_bytes,
            "support": on_cpu(self.support),
        }
        if self.moments:
            contents["moments"] = self.moments
        buffer = io.BytesIO()
        torch.save(contents, buffer)
        write_atomically(path, buffer.getvalue())

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """Reads tensors and plain values only, so a file cannot run code."""
        try:
            with path.open("rb") as file:
                _check_archive(file, path)
                file.seek(0)
                contents = torch.load(file, map_location="cpu", weights_only=True)
            if contents["kind"] != _KIND:
                raise ValueError(contents["kind"])
            contents = migrations.upgraded(
                contents, contents["format"], migrations.CHECKPOINT, path
            )
            checkpoint = cls(
                Config.of(contents["config"]),
                pydantic.TypeAdapter(Interface).validate_python(contents["interface"]),
                dict(contents["weights"]),
                dict(contents["learner"]),
                pydantic.TypeAdapter(Counters).validate_python(contents["counters"]),
                str(contents["backend"]),
                int(contents["metrics_bytes"]),
                dict(contents["support"]),
            )
            checkpoint.moments = [float(value) for value in contents.get("moments", ())]
            checkpoint._check_values()
            return checkpoint
        except UsageError:
            raise
        except (FileNotFoundError, PermissionError) as error:
            raise UsageError(f"Cannot read the checkpoint {path}: {error.strerror}.") from None
        except Exception as error:  # a damaged file can fail in any way
            raise UsageError(
                f"{path} is corrupt, or is not an sc2agents checkpoint ({type(error).__name__}). "
                "Use an earlier file from the run's checkpoints folder, or copy it again."
            ) from error


def _check_archive(file: Any, path: Path) -> None:
    """torch writes checksums but does not read them, so a flipped bit would load silently."""
    with zipfile.ZipFile(file) as archive:
        size = sum(entry.file_size for entry in archive.infolist())
        check_memory(size, str(path), "Check that it is a checkpoint.")
        if damaged := archive.testzip():
            raise zipfile.BadZipFile(damaged)
