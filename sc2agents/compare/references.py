"""Scores the ready-made agents on what a comparison's runs played, as lines to read them by."""

from sc2agents.agents import load
from sc2agents.compare.comparison import Reference, Task
from sc2agents.errors import RunFailed
from sc2agents.evaluation import evaluate
from sc2gym.errors import UsageError

_OF_THE_GAME = ("env_options", "rules")  # an agent keeps its own inputs


def add_reference(name: str, task: Task) -> None:
    """Once on each backend, with the episodes and the limit of its best agent."""
    for backend in task.backends:
        run = next(group.runs[0] for group in task.groups if group.backend == backend)
        options = run.options
        try:
            if options["env"].startswith("<") and run.env.endswith((">", "a function")):
                raise UsageError("A function made that environment, and a run holds no code.")
            agent = load(
                f"builtin:{name}",
                env=run.env,
                backend="sc2" if backend in ("sc2", "standin") else None,
            )
            game = {key: options[key] for key in _OF_THE_GAME if options.get(key)}
            agent.config = agent.config.changed(**game)
            episodes = options["eval_episodes"] or 100
            result = evaluate(agent, episodes, max_steps=options["eval_max_steps"])
            if (result.backend, result.game_version) != (backend, options["game_version"]):
                raise UsageError("The runs were scored on another version of the game.")
        except (UsageError, RunFailed) as error:
            task.notes.append(f"{task.env} has no line for {name} on {backend}. {error}")
        else:
            task.references.append(Reference(name, backend, result.mean, episodes))
