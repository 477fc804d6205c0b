"""Distributions over actions. B is the batch; every index is int64."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import torch
from torch import Generator, Tensor

# Finite, so that 0 * log(0) in an entropy is 0, yet far below any logit.
IMPOSSIBLE = -1e9
# A pointer has no logit for each pixel, so this share of its log-probability serves as a value.
# It is small because one pixel among thousands starts out at about -10.
POINTER_VALUE = 0.03


def pick(values: Tensor, index: Tensor) -> Tensor:
    """values[b, index[b]]: [B, K] and [B] to [B]."""
    return values.gather(1, index[:, None])[:, 0]


class Dice:
    """Stands in for a generator, with numbers in [0, 1) that were rolled for each game apart."""

    def __init__(self, rolls: Tensor) -> None:
        """`rolls` is [B, as many as a decision may take]."""
        self._games, self._unused = len(rolls), rolls.T.reshape(-1, 1)

    def take(self, rows: int) -> Tensor:
        """[rows, 1], where row r belongs to game r % B."""
        assert rows % self._games == 0 and rows <= len(self._unused)
        taken, self._unused = self._unused[:rows], self._unused[rows:]
        return taken


Randomness = Generator | Dice | None


def uniform(rows: int, generator: Randomness, device: torch.device) -> Tensor:
    """[rows, 1] in [0, 1)."""
    if isinstance(generator, Dice):
        return generator.take(rows)
    return torch.rand(rows, 1, generator=generator, device=device)


def draw(weights: Tensor, generator: Randomness) -> Tensor:
    """[B] indices in proportion to [B, K] weights.

    Inverting the cumulative sum takes one random number a row; torch.multinomial takes K.
    """
    cumulative = weights.cumsum(1)
    rolls = uniform(len(weights), generator, weights.device)
    # The level is above 0 and at most the total, so it never lands on a weight of 0.
    total = cumulative[:, -1:]
    level = total.addcmul(total, rolls, value=-1)
    return torch.searchsorted(cumulative, level)[:, 0].clamp_(max=weights.shape[1] - 1)


def _logsumexp(logs: Tensor) -> Tensor:
    """[B, K] to [B]. On the CPU torch's own is four times slower, as exp(IMPOSSIBLE) underflows."""
    return pick(logs - logs.log_softmax(1), logs.argmax(1)) if logs.is_cpu else logs.logsumexp(1)


class Distribution(Protocol):
    """Over the K values of one head."""

    def sample(self, generator: Randomness) -> Tensor: ...
    def uniform(self, generator: Generator | None) -> Tensor: ...
    def mode(self) -> Tensor: ...
    def log_prob(self, choice: Tensor) -> Tensor: ...
    def log_prob_and_entropy(self, choice: Tensor) -> tuple[Tensor, Tensor]: ...
    def probs(self) -> Tensor:
        """[B, K]"""


class _LogProbAndEntropy(torch.autograd.Function):
    """Both from logits [B, K] and a choice [B], with the gradient worked out by hand.

    Over a screen of pixels, autograd's own backward pass costs as much as a convolution.
    """

    @staticmethod
    def forward(ctx: Any, logits: Tensor, choice: Tensor) -> tuple[Tensor, Tensor]:
        log_probs, probs = logits.log_softmax(1), logits.softmax(1)
        entropy = -torch.linalg.vecdot(probs, log_probs)
        ctx.save_for_backward(log_probs, probs, entropy, choice)
        return pick(log_probs, choice), entropy

    @staticmethod
    def backward(ctx: Any, for_log_prob: Tensor, for_entropy: Tensor) -> tuple[Tensor, None]:
        # d log p[a] / d logit[k] = [k = a] - p[k], and dH / d logit[k] = -p[k] (log p[k] + H).
        log_probs, probs, entropy, choice = ctx.saved_tensors
        gradient = log_probs * -for_entropy[:, None]
        gradient.sub_((for_entropy * entropy + for_log_prob)[:, None]).mul_(probs)
        return gradient.scatter_add_(1, choice[:, None], for_log_prob[:, None]), None


class Categorical:
    value_scale = 1.0  # what one logit is worth, read as an action value

    def __init__(self, logits: Tensor, legal: Tensor | None = None) -> None:
        """`logits` is [B, K]. `legal` is [B, K] bool, with at least one True in each row."""
        self.legal = legal
        self.logits = logits.float() if legal is None else logits.float().where(legal, IMPOSSIBLE)

    @functools.cached_property
    def log_probs(self) -> Tensor:
        return self.logits.log_softmax(1)

    def probs(self) -> Tensor:
        return self.logits.softmax(1)

    def sample(self, generator: Randomness) -> Tensor:
        return draw(self.probs(), generator)

    def mode(self) -> Tensor:
        return self.logits.argmax(1)

    def log_prob(self, choice: Tensor) -> Tensor:
        return pick(self.log_probs, choice)

    def log_prob_and_entropy(self, choice: Tensor) -> tuple[Tensor, Tensor]:
        return _LogProbAndEntropy.apply(self.logits, choice)  # type: ignore[no-any-return]

    def entropy(self) -> Tensor:
        return -torch.linalg.vecdot(self.probs(), self.log_probs)

    def uniform(self, generator: Generator | None) -> Tensor:
        """[B] legal choices, each as likely as any other."""
        if self.legal is not None:
            return draw(self.legal.float(), generator)
        rows, choices = self.logits.shape
        return torch.randint(choices, (rows,), generator=generator, device=self.logits.device)


class Grid:
    """Over the pixels of a square, as y * side + x, with x and y chosen independently."""

    def __init__(self, logits: Tensor) -> None:
        """`logits` is [B, (x, y), side]."""
        self.side = logits.shape[2]
        # One distribution of 2B rows, the ys and then the xs, takes half the operations of two.
        self.axes = Categorical(torch.cat(logits.unbind(1)[::-1]))

    def _joined(self, both: Tensor) -> Tensor:
        y, x = both.chunk(2)
        return x.add(y, alpha=self.side)

    def _split(self, choice: Tensor) -> Tensor:
        return torch.cat([choice // self.side, choice % self.side])

    def sample(self, generator: Randomness) -> Tensor:
        return self._joined(self.axes.sample(generator))

    def uniform(self, generator: Generator | None) -> Tensor:
        return self._joined(self.axes.uniform(generator))

    def mode(self) -> Tensor:
        return self._joined(self.axes.mode())

    def log_prob(self, choice: Tensor) -> Tensor:
        return torch.add(*self.axes.log_prob(self._split(choice)).chunk(2))

    def log_prob_and_entropy(self, choice: Tensor) -> tuple[Tensor, Tensor]:
        log_probs, entropies = self.axes.log_prob_and_entropy(self._split(choice))
        return log_probs.view(2, -1).sum(0), entropies.view(2, -1).sum(0)

    def probs(self) -> Tensor:
        y, x = self.axes.probs().chunk(2)
        return (y[:, :, None] * x[:, None, :]).flatten(1)

    def probs_at(self, pixels: Tensor) -> Tensor:
        """[B, K] of some pixels [B, K]."""
        return torch.mul(*self.axes.probs().gather(1, self._split(pixels)).chunk(2))


class Crossed(Categorical):
    """A `Grid` with a logit for each pixel, which action values need: its row's plus its column's.

    Learning a policy needs only the rows and columns, so the pixels' are made when asked for.
    """

    def __init__(self, logits: Tensor) -> None:
        """`logits` is [B, (x, y), side]."""
        self.legal, self.axes = None, logits.float()

    @functools.cached_property
    def logits(self) -> Tensor:  # type: ignore[override]
        return (self.axes[:, 1, :, None] + self.axes[:, 0, None, :]).flatten(1)

    def log_prob(self, choice: Tensor) -> Tensor:
        return Grid(self.axes).log_prob(choice)

    def log_prob_and_entropy(self, choice: Tensor) -> tuple[Tensor, Tensor]:
        return Grid(self.axes).log_prob_and_entropy(choice)


class Pointer:
    """Over the pixels of a square: pick a unit and click on it, or pick the ground and then x, y.

    A pixel's probability sums over every way to click it, so the order of the units is irrelevant.
    """

    def __init__(
        self, target: Categorical, pixels: Tensor, ground: Grid, ground_entropy: bool = True
    ) -> None:
        """`target` is over U units and then the ground. `pixels` is [B, U], as y * side + x."""
        self.target, self.pixels, self.ground = target, pixels, ground
        self.ground_entropy = ground_entropy

    def sample(self, generator: Randomness) -> Tensor:
        return pick(self._candidates(self.ground.sample(generator)), self.target.sample(generator))

    def uniform(self, generator: Generator | None) -> Tensor:
        """Every unit that may be clicked is as likely as the whole of the ground."""
        candidates = self._candidates(self.ground.uniform(generator))
        return pick(candidates, draw((self.target.logits > IMPOSSIBLE / 2).float(), generator))

    def mode(self) -> Tensor:
        """Only a unit's pixel or the ground's best can be the likeliest. Ties go to the first."""
        candidates, target = self._candidates(self.ground.mode()).sort().values, self.target.probs()
        on_units = (candidates[:, :, None] == self.pixels[:, None]).float() @ target[:, :-1, None]
        chances = on_units[:, :, 0].addcmul(target[:, -1:], self.ground.probs_at(candidates))
        return pick(candidates, chances.argmax(1))

    def _candidates(self, on_ground: Tensor) -> Tensor:
        """[B, U + 1] pixels."""
        return torch.cat([self.pixels, on_ground[:, None]], 1)

    def log_prob(self, choice: Tensor) -> Tensor:
        return self._log_prob(choice, self.ground.log_prob(choice))

    def _log_prob(self, choice: Tensor, on_ground: Tensor) -> Tensor:
        for_units, for_ground = self.target.log_probs.split(self.pixels.shape[1], 1)
        by_unit = for_units.masked_fill(self.pixels != choice[:, None], IMPOSSIBLE)
        return _logsumexp(torch.cat([by_unit, for_ground + on_ground[:, None]], 1))

    def log_prob_and_entropy(self, choice: Tensor) -> tuple[Tensor, Tensor]:
        """The entropy is of the choices made. The ground earns no bonus for having more pixels."""
        if not self.ground_entropy:
            return self.log_prob(choice), self.target.entropy()
        on_ground, spread = self.ground.log_prob_and_entropy(choice)
        entropy = self.target.entropy() + self.target.log_probs[:, -1].detach().exp() * spread
        return self._log_prob(choice, on_ground), entropy

    def probs(self) -> Tensor:
        target = self.target.probs()
        return (target[:, -1:] * self.ground.probs()).scatter_add(1, self.pixels, target[:, :-1])


class Policy:
    """Over whole actions, [B, H] with one index for each head.

    The first head is chosen first and the others may depend on it. In the game it is the function,
    and only the arguments which that function takes count as part of the action.
    """

    def __init__(
        self,
        first: Distribution,
        others: Callable[[Tensor], list[Distribution]],
        uses: Tensor | None = None,
    ) -> None:
        """`uses` is [functions, H] bool, or None where every head always counts."""
        self.first, self.others, self.uses = first, others, uses

    def sample(self, generator: Randomness = None) -> tuple[Tensor, Tensor]:
        """Actions [B, H] and their log-probabilities [B]."""
        first = self.first.sample(generator)
        others = self.others(first)
        actions = torch.stack([first, *(head.sample(generator) for head in others)], 1)
        log_probs = [head.log_prob(actions[:, i]) for i, head in enumerate([self.first, *others])]
        return actions, self.total(log_probs, actions)

    def mode(self) -> Tensor:
        first = self.first.mode()
        return torch.stack([first, *(head.mode() for head in self.others(first))], 1)

    def epsilon_greedy(self, epsilon: float, generator: Generator | None = None) -> Tensor:
        """[B, H]: the best action or, with probability `epsilon`, a uniform legal one."""
        first = as_categorical(self.first)
        rows, device = len(first.logits), first.logits.device
        explore = torch.rand(rows, generator=generator, device=device) < epsilon

        def choice(head: Distribution) -> Tensor:
            return torch.where(explore, head.uniform(generator), head.mode())

        function = choice(first)
        return torch.stack([function, *map(choice, self.others(function))], 1)

    def heads(self, actions: Tensor) -> list[Distribution]:
        """Each head's distribution, given the first choice in `actions`."""
        return [self.first, *self.others(actions[:, 0])]

    def evaluate(self, actions: Tensor) -> tuple[Tensor, Tensor]:
        """The log-probability [B] of `actions`, and the entropy [B] of the heads that they use.

        The exact joint entropy would weight each argument by its function's probability, and as a
        bonus that pays the policy to prefer functions with many arguments.
        """
        pairs = [h.log_prob_and_entropy(actions[:, i]) for i, h in enumerate(self.heads(actions))]
        log_probs, entropies = zip(*pairs, strict=True)
        return self.total(log_probs, actions), self.total(entropies, actions)

    def total(self, per_head: Sequence[Tensor], actions: Tensor) -> Tensor:
        """[B]: the sum of H tensors [B] over the heads that each action uses."""
        stacked = torch.stack(tuple(per_head), 1)
        return (stacked if self.uses is None else stacked * self.uses[actions[:, 0]]).sum(1)


def as_categorical(head: Distribution) -> Categorical:
    """The head with a logit for every choice, as action values read it."""
    if isinstance(head, Categorical):
        return head
    return Categorical(POINTER_VALUE * head.probs().clamp(min=1e-30).log())
