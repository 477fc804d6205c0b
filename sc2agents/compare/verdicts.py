"""What a comparison comes to, in sentences: who won and how surely, and what to beware of."""

import math

from sc2agents.compare import conditions, statistics, winners
from sc2agents.compare.comparison import Comparison, Contest, Task
from sc2agents.compare.labels import grouped
from sc2agents.compare.statistics import ENOUGH_SEEDS
from sc2agents.compare.wording import (
    heading,
    listed,
    number,
    played_on,
    printable,
    showing_leads,
    who,
)

MOST_BANDS = 6  # in a plot of more agents, they would hide the curves


def verdicts(comparison: Comparison) -> list[str]:
    each = (on_one_map(comparison, task) for task in comparison.tasks)
    return [sentence for sentence in (across_maps(comparison), *each) if sentence]


def on_one_map(comparison: Comparison, task: Task) -> str:
    where, best = f"In {heading(task)}", task.groups[0]
    if len(task.groups) > 1:
        return printable(f"{where}, {_outcome(comparison, comparison.contests[task])}")
    seeds = f"{len(best.runs)} seed{'s' * (len(best.runs) > 1)}"
    return printable(
        f"{where}, {best.name} has no rival. It scored {number(best.score)}, from {seeds}."
    )


def across_maps(comparison: Comparison) -> str:
    if len(comparison.overall) < 2:
        return ""
    where = f"Across {len(comparison.maps)} maps"
    if contest := comparison.across:
        where += f" on {played_on(comparison.runs_on_maps)}"
        text = f"{where}, by normalised score, {_outcome(comparison, contest)}"
    else:
        text = f"{where} there is no verdict, as fewer than two agents played them all."
    if absent := [agent for agent in comparison.overall if agent not in comparison.everywhere]:
        text += f" Left out for missing a map: {who(absent)}."
    return printable(text)


def _outcome(comparison: Comparison, contest: Contest) -> str:
    (best, second, *_), duel = contest.agents, contest.duels[0]
    show = showing_leads(contest.agents)
    ours, theirs = show(best.score), show(second.score)
    if not contest.can_rank:
        return f"no winner is named, as the scores measure different things: {_unlike(contest)}."
    lead = f"{ours} against {theirs} for {second.name}"
    lead += f", ahead in {duel.won:,g} of {duel.pairs:,} pairs of runs (p={duel.p:.2g})"
    but = f", but the conditions were not equal: {_unlike(contest)}" if contest.unlike else ""
    if contest.is_won:
        return f"{best.name} won, by more than chance explains, with {lead}{but}."
    if contest.is_tied:
        tied = [a for a in contest.agents if math.isclose(a.score, best.score, rel_tol=1e-12)]
        return f"there is no winner: {who(tied)} tie at {ours}{but}."
    text = f"there is no clear winner: {best.name} comes first, with {lead}{but}."
    rivals = zip(contest.agents[1:], contest.duels, strict=True)
    close = {agent: each for agent, each in rivals if winners.doubt([each]) >= winners.LEVEL}
    if not close:
        return f"{text} Among {len(comparison.claims)} verdicts, such a lead can come by chance."
    if all(each.least_p >= winners.LEVEL for each in close.values()):
        text += " So few seeds cannot rule out chance."
    if len(contest.duels) > 1:
        text += f" It cannot be told apart from {who([*close], 'or')}."
    return text


def _unlike(contest: Contest) -> str:
    kinds = grouped(contest.unlike, conditions.kind_of)
    parts = [
        str(kind) + f" ({', '.join(names)})" * (names != [kind]) for kind, names in kinds.items()
    ]
    return f"the runs differ in {listed(parts)}"


def warnings(comparison: Comparison) -> list[str]:
    notes = [note for task in comparison.tasks for note in warnings_of(task)]
    if comparison.left_out:
        notes.append(about_left_out(comparison))
    return notes


def about_left_out(comparison: Comparison) -> str:
    statuses = grouped(comparison.left_out, lambda run: run.status)
    counts = listed([f"{len(runs):,} {status}" for status, runs in statuses.items()])
    bias = " If any failed because it learned badly, the scores of the rest flatter its algorithm."
    return f"Runs left out: {counts}." + bias * (set(statuses) != {"repeated"})


def warnings_of(task: Task) -> list[str]:
    notes = []
    if versions := task.differences.get("version"):
        notes.append(
            f"{task.env}: the runs differ in version of sc2agents ({'; '.join(versions)})."
        )
    for count, groups in grouped(task.groups, lambda group: len(group.runs)).items():
        few = f"{task.env}: too few seeds for {who(groups)}."
        if count == 1:
            notes.append(f"{few} One gives no interval. Use {ENOUGH_SEEDS} or more.")
        elif count < ENOUGH_SEEDS:
            # It cannot reach past the lowest and highest score, which may all lie on one side.
            notes.append(
                f"{few} An interval from {count} holds the true value at most "
                f"{1 - 2 ** (1 - count):.0%} of the time. Use {ENOUGH_SEEDS} or more."
            )
    for group in task.groups:
        if cut := sum(run.cut for run in group.runs):
            notes.append(
                f"{task.env}: the step limit cut {cut:,} of {group.name}'s scored episodes."
            )
    notes += dict.fromkeys(note for run in task.runs for note in run.warnings)
    return [*map(printable, notes + task.notes)]


def about_curves(task: Task) -> str:
    groups, window = [group for group in task.groups if group.curves], statistics.WINDOW_EPISODES
    if not groups:
        return ""
    notes = ["A curve is the interquartile mean of the training score over n seeds."]
    alone = [group for group in groups if len(group.curves) == 1]
    whole = [g for g in groups if g not in alone and min(len(c.scores) for c in g.curves) > 1]
    if whole and len(groups) > MOST_BANDS:
        notes.append("Only the first has a band, which is the 95% interval at each point.")
    elif whole:
        notes.append("A band is the 95% interval at each point.")
    if alone:
        notes.append(f"One seed gives no interval, so there is none for {who(alone, 'or')}.")
    if few := [g for g in groups if min(c.episodes for c in g.curves) < 2 * window]:
        fewest = min(curve.episodes for group in few for curve in group.curves)
        notes.append(
            f"A point averages {window} episodes, and runs of {who(few)} finished as "
            f"few as {fewest}. That leaves a short curve, or only a dot with its interval as a "
            "bar. For a whole curve, train for more steps or on fewer games at once."
        )
    return printable(" ".join(notes))
