"""What a comparison comes to, in sentences: who won and how surely, and what the curves lack."""

import math

from sc2agents.compare import statistics
from sc2agents.compare.comparison import Comparison, Group, Task, unlike_conditions
from sc2agents.compare.tables import heading, number, printable


def verdicts(comparison: Comparison) -> list[str]:
    sentences = [_across_maps(comparison), *map(_winner, comparison.tasks)]
    return [printable(sentence) for sentence in sentences if sentence]


def _winner(task: Task) -> str:
    best, *rest = task.groups
    where, score = f"In {heading(task)}", number(best.final.value)
    if not rest:
        seeds = f"{len(best.runs)} seed{'s' * (len(best.runs) > 1)}"
        return f"{where}, {best.label} has no rival. It scored {score}, from {seeds}."
    tests = [statistics.chance_to_beat(best.scores, other.scores) for other in rest]
    level = 1 - statistics.CONFIDENCE
    close = [g for g, (won, p) in zip(rest, tests, strict=True) if p >= level or won <= 0.5]
    (won, p_value), second = tests[0], rest[0]
    lead = f"{score} against {number(second.final.value)} for {second.label}"
    pairs = f"ahead in {won:.0%} of their pairs of runs (p={p_value:.2g})"
    if not close:
        text = f"{where}, {best.label} won, by more than chance explains: {lead}, {pairs}."
    else:
        text = f"{where}, there is no clear winner. {best.label} comes first, with {lead}, {pairs}."
        if all(_least_p(best, other) >= level for other in close):
            text += " So few seeds cannot rule out chance."
        elif len(rest) > 1:
            text += f" It cannot be told apart from {_listed(close, 'or')}."
    return text + " The conditions differed: see the warnings." * bool(unlike_conditions(task))


def _least_p(ours: Group, theirs: Group) -> float:
    """That of winning every pair."""
    return 2 / math.comb(len(ours.runs) + len(theirs.runs), len(ours.runs))


def _across_maps(comparison: Comparison) -> str:
    scored = [(agent.estimate, agent) for agent in comparison.overall if agent.estimate]
    if len(scored) < 2:
        return ""
    (first, best), *rest = sorted(scored, key=lambda pair: -float(pair[0].value))
    is_clear = all(first.low > other.high for other, _ in rest)
    return (
        f"Across {len(comparison.maps)} maps, {best.label} ({best.backend}) "
        f"{'won' if is_clear else 'comes first'}, with a normalised score of {number(first.value)} "
        f"against {number(rest[0][0].value)} for {rest[0][1].label}"
        + (": its interval lies above every other." if is_clear else ", but that may be chance.")
    )


def about_curves(task: Task) -> str:
    groups, window = [group for group in task.groups if group.curves], statistics.WINDOW_EPISODES
    if not groups:
        return ""
    notes = ["A curve is the interquartile mean of the training score over n seeds."]
    alone = [group for group in groups if len(group.curves) == 1]
    whole = [g for g in groups if g not in alone and len(set(g.learning["steps"][0])) > 1]
    if whole:
        notes.append("A band is the 95% interval at each point.")
    if alone:
        notes.append(f"One seed gives no interval, so there is none for {_listed(alone, 'or')}.")
    if few := [g for g in groups if min(c.episodes for c in g.curves) < 2 * window]:
        fewest = min(curve.episodes for group in few for curve in group.curves)
        notes.append(
            f"A point averages {window} episodes, and runs of {_listed(few, 'and')} finished as "
            f"few as {fewest}. That leaves a short curve, or only a dot with its interval as a "
            "bar. For a whole curve, train for more steps or on fewer games at once."
        )
    return printable(" ".join(notes))


def _listed(groups: list[Group], joint: str) -> str:
    *most, last = (group.label for group in groups)
    return f"{', '.join(most)} {joint} {last}" if most else last
