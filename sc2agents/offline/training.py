"""`train_offline`: from a log to a finished run folder and its agent."""

import dataclasses
import logging
from pathlib import Path
from typing import Any

import numpy as np
import torch

from sc2agents.agents import Agent, TrainedAgent
from sc2agents.algorithms.logged import LoggedLearner, LoggedOptions
from sc2agents.datasets.summary import summary, warnings_about
from sc2agents.envs.environments import EnvFunction, function_name
from sc2agents.evaluation import evaluate
from sc2agents.files import write_file, writing
from sc2agents.machine import devices
from sc2agents.methods import METHODS
from sc2agents.networks import build_network, default_network
from sc2agents.networks.vectors import standardise
from sc2agents.offline.estimates import estimate
from sc2agents.offline.sources import Source, open_source
from sc2agents.offline.validation import Choice, Split, ValidatingRunner
from sc2agents.optimiser import Optimiser
from sc2agents.options import DEFAULT
from sc2agents.registry import suggesting
from sc2agents.runs.checkpoint import Checkpoint
from sc2agents.runs.folder import RunFolder
from sc2agents.runs.given import keeping_its_budget
from sc2agents.training.loop import Run, run_to_end
from sc2agents.training.schedules import go_on_after_resume
from sc2agents.training.trainer import check_resumable, given_options, new_folder
from sc2gym.errors import UsageError
from sc2gym.games import check_memory

_PASSES, _FEWEST_STEPS, _MOST_STEPS = 50, 4_000, 50_000  # for the default budget
_ONLINE_ONLY = (
    "init",
    "teacher",
    "teacher_steps",
    "eval_every",
    "wrap",
    "learners",
    "actors",
    "games_per_actor",
    "ray",
)
_log = logging.getLogger(__name__)


def train_offline(
    data: str | Path,
    algo: str | None = None,
    *,
    env: str | EnvFunction | None = None,
    out: str | Path | None = None,
    config: str | Path | None = None,
    resume: str | Path | None = None,
    progress: bool = True,
    **options: Any,
) -> Agent:
    """Train an agent on `data`, a CSV log or a folder of recorded episodes, and then score it.

    `algo` is "bc", "dqn" or "bcq", the default. `env` is what the agent will play, where the data
    does not say. The other arguments are as for `train`, and `steps` counts gradient updates.
    """
    if not isinstance(data, str | Path):
        raise UsageError(f"data is the path of a CSV or a folder, not a {type(data).__name__}.")
    path, function = Path(data).expanduser(), env if callable(env) else None
    options |= {"env": function_name(env) if callable(env) else env, "algo": algo}
    given = given_options(config, options, out, resume) | {"data": str(path.absolute())}
    if resume is not None:
        return _resume(RunFolder(resume), path, given, function, progress)

    for name in _ONLINE_ONLY:
        if given.get(name) not in (None, DEFAULT, []):
            raise UsageError(f"{name} is an option of train, not of offline. Leave it out.")
    if str(given.get("algo")) in METHODS.sources:
        raise UsageError(f"{given['algo']} learns by playing. Offline, use bc, bcq or dqn.")
    if out is not None:
        RunFolder(out).check_unused()
    source = open_source(path, {"algo": "bcq"} | given, function)
    if "steps" not in given:
        source = source._replace(config=source.config.changed(steps=_default_steps(source)))
    folder = RunFolder(out if out is not None else new_folder(source.config))
    run = _prepared(source, folder)
    with folder.locked():
        folder.check_unused()  # again, now that no other trainer can be starting
        return run.finish(function, progress)


def _resume(
    folder: RunFolder,
    path: Path,
    given: dict[str, Any],
    function: EnvFunction | None,
    progress: bool,
) -> Agent:
    folder.check_can_resume()
    with folder.locked():
        checkpoint = folder.latest(skip_damaged=True)
        before = checkpoint.config if checkpoint else folder.read_config()
        if before.run.data is None:
            raise UsageError(
                f"This run is not offline. Go on with: {folder.resume_command(before)}"
            )
        config = before.changed(**given)
        check_resumable(before.changed(data=given["data"]), config)  # the data may have moved
        config = keeping_its_budget(before, config, checkpoint.counters.steps if checkpoint else 0)
        run = _prepared(open_source(path, config.flat(), function), folder)
        if checkpoint:
            run.restore(checkpoint)
        return run.finish(function, progress)


@dataclasses.dataclass(kw_only=True)
class _OfflineRun(Run):
    learner: LoggedLearner[Any]
    runner: ValidatingRunner
    split: Split
    checksum: int  # of the data

    def checkpoint(self) -> Checkpoint:
        """Its agent is the chosen one. The weights that training has reached travel beside it."""
        latest, choice = super().checkpoint(), self.runner.choice
        latest.learner |= {"checksum": self.checksum, "choice": [choice.loss, choice.steps]}
        latest.support = latest.learner.pop("support")
        if choice.weights:
            latest.learner["weights"], latest.weights = latest.weights, choice.weights
        return latest

    def restore(self, checkpoint: Checkpoint) -> None:
        state = checkpoint.learner
        if state.get("checksum") != self.checksum:
            raise UsageError(
                f"{self.config.run.data} does not read as the data that this run began on. Give "
                "that data, or start a new run."
            )
        with checkpoint.restoring(self.learner):
            self.learner.network.load_state_dict(state.get("weights", checkpoint.weights))
            self.learner.load_state_dict(state | {"support": checkpoint.support})
            go_on_after_resume(self.learner, checkpoint, self.config)
            if "weights" in state:
                self.runner.choice = Choice(*state["choice"], checkpoint.weights)  # type: ignore[call-arg]
        self.counters, self.metrics_bytes = checkpoint.counters, checkpoint.metrics_bytes
        self.runner.updates = self.counters.steps

    def finish(self, function: EnvFunction | None, progress: bool) -> Agent:
        config, data, split = self.config, self.runner.data, self.split
        _log.info(
            "%s\n\nTraining %s for %s updates on %s episodes, with %s held out: %s network, %s, %s",
            summary(data),
            config.run.algo,
            *(f"{count:,}" for count in (config.run.steps, *map(len, split))),
            config.network.network,
            self.learner.network.device,
            self.folder.path,
        )
        if not _log.isEnabledFor(logging.INFO):  # as in a script that has not set logging up
            for warning in warnings_about(data):
                _log.warning("%s", warning)
        with writing(self.folder.config_path):
            self.folder.write_config(config)
        write_file(self.folder.path / "data.txt", f"{summary(data, in_full=True)}\n".encode())
        devices.tune(self.learner.network, config.machine.bf16)
        # A small network is slower on several threads.
        is_heavy = self.learner.network.body.is_convolution_heavy
        threads = config.machine.threads or (torch.get_num_threads() if is_heavy else 1)
        with devices.computing_with(threads):
            run_to_end(self, lambda: self.runner, progress)
            chosen = self.runner.choice.steps or self.counters.steps
            _log.info("The agent has the weights of update %s.", f"{chosen:,}")
            facts: dict[str, Any] = {"chosen_steps": chosen, "estimates": None}
            self.set_status("finished", **facts)
            name, device = str(self.folder.path), str(self.learner.network.device)
            if data.probabilities is not None and len(split.validation):
                torch.manual_seed(config.run.seed)
                estimates = estimate(TrainedAgent(name, self.checkpoint(), device), data, split)
                facts["estimates"] = dataclasses.asdict(estimates)
                self.set_status("finished", **facts)
                _log.info("%s", estimates)
        agent = TrainedAgent(name, self.checkpoint(), function=function)
        options = config.run
        has_env = function or not options.env.startswith("<")
        # The real game may not be where the log is, so it is started only when asked for.
        if (
            has_env
            and options.eval_episodes != 0
            and (options.eval_episodes or options.backend != "sc2")
        ):
            self.folder.note_played(agent.source())
            limits: dict[str, Any] = {"max_steps": options.eval_max_steps, "progress": progress}
            self.score(lambda: [evaluate(agent, self.eval_episodes, **limits)], **facts)
        return agent


def _default_steps(source: Source) -> int:
    options = source.config.learner
    assert isinstance(options, LoggedOptions)
    steps = _PASSES * source.data.lengths.sum() / options.batch_size
    fewest = _FEWEST_STEPS // (2 if options.batch_size >= 512 else 1)
    return int(np.clip(round(steps, -3), fewest, _MOST_STEPS))


def _prepared(source: Source, folder: RunFolder) -> _OfflineRun:
    """Builds a run, refusing whatever is wrong with it before anything is written."""
    config, data = source.config.with_modules(), source.data
    options = config.learner
    assert isinstance(options, LoggedOptions)
    if config.network.network == "auto":
        config = config.changed(network=default_network(data.interface))
    row_bytes = sum(array[0].nbytes for array in data.inputs.values())
    batch_bytes = options.batch_size * (options.n_step + 1) * row_bytes
    check_memory(batch_bytes, "One batch", "Lower batch_size or n_step.")
    split = Split.of(data, options.validation_share, config.run.seed)
    rows = data.rows_of(split.training)

    torch.manual_seed(config.run.seed)
    # One thread, so that the first weights do not depend on the machine.
    with devices.computing_with(1), suggesting(source.config.run.modules):
        network = build_network(data.interface, config.network)
    if network.state_size:
        raise UsageError("Offline learning needs a network without memory. Choose another.")
    standardise(network, data.inputs, rows)
    network.to(devices.device_for(config.machine.device, network, options.batch_size))
    learner = config.method.learner(network, Optimiser(network, options), options)
    assert isinstance(learner, LoggedLearner)
    # A network that points generalises from pixel to pixel, so none is ruled out.
    counts = zip(data.interface.heads, data.action_counts(rows), strict=True)
    seen = np.concatenate([(count > 0) | (head.side > 0) for head, count in counts])
    learner.support.seen.copy_(torch.from_numpy(seen))
    runner = ValidatingRunner(learner, data, split, config.run.seed, config.run.steps)
    return _OfflineRun(
        config,
        folder,
        learner=learner,
        backend=source.backend,
        runner=runner,
        split=split,
        checksum=data.checksum(),
    )
