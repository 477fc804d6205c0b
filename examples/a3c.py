"""Asynchronous advantage actor-critic (A3C) learns MoveToBeacon. This file is all of it.

    python examples/a3c.py [--seed=N]

It is Algorithm S3 of "Asynchronous Methods for Deep Reinforcement Learning" (Mnih et al. 2016),
where each actor-learner is a process that plays N games. If you have read a2c.py, go straight to
`actor_learner`: the game, the network, the acting and the loss are the same.
"""

import argparse
from collections.abc import Iterator
from typing import NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor, nn
from torch.distributions import Categorical

from sc2gym.spec import FUNCTION_IDS, Column

ACTOR_LEARNERS = 2
GAMES = 16  # for each of them
T_MAX = 8  # steps of each game between updates
GAMMA = 0.9  # the discount
BETA = 1e-4  # the weight of the entropy bonus
VALUE_WEIGHT = 0.5
LEARNING_RATE = 0.005  # at first; it falls to 0
MAX_GRADIENT_NORM = 0.5

# The game. An action is a function and, if that is a move, a pixel to move to.

EPISODE = 240  # steps: two minutes
SIZE = 16  # the screen's side, in pixels
FUNCTIONS = np.array([FUNCTION_IDS[name] for name in ("no_op", "select_army", "Move_screen")])
MOVE = 2  # Move_screen's place among them. It is available once the Marine is selected.
OWNERS = 5  # player_relative shows 0 for ground, 1 for ours, 2 allied, 3 neutral, 4 hostile


def make_games(count: int) -> gym.vector.VectorEnv:
    return gym.make_vec(
        "SC2Game-v0",
        count,
        map_name="MoveToBeacon",
        screen_size=SIZE,
        screen_layers=["player_relative"],
        minimap_layers=[],
        layout="NHWC",  # the screen is [game, y, x, layer]. Convolutions are faster so.
    )


def to_state(observation: dict[str, np.ndarray]) -> tuple[Tensor, Tensor]:
    """The screen [N, SIZE, SIZE, 1], and which of our functions are available [N, 3]."""
    available = observation["available"][:, FUNCTIONS]
    return torch.tensor(observation["screen"]), torch.tensor(available, dtype=torch.bool)


def to_calls(function: Tensor, pixel: Tensor) -> np.ndarray:
    """The game's actions: for each game, a function's id and then every type of argument."""
    calls = np.zeros((len(function), len(Column)), np.int64)
    calls[:, Column.FUNCTION] = FUNCTIONS[function.numpy()]
    calls[:, Column.SCREEN_Y], calls[:, Column.SCREEN_X] = np.divmod(pixel.numpy(), SIZE)
    return calls


# The network. The policy pi(a|s) and the value V(s) share all but their last layers.


class Network(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.convolutions = nn.Sequential(  # padded, so that each pixel keeps its place
            nn.Conv2d(OWNERS - 1, 8, 5, padding=2),
            nn.ReLU(),
            nn.Conv2d(8, 16, 3, padding=1),
            nn.ReLU(),
        )
        self.pixel = nn.Conv2d(16, 1, 1)
        self.function = nn.Linear(16, len(FUNCTIONS))
        self.value = nn.Linear(16, 1)

    def forward(self, screen: Tensor, available: Tensor) -> tuple[Categorical, Categorical, Tensor]:
        """pi(function|s), pi(pixel|s) and V(s), for states [N, ...] or [T, N, ...]."""
        batch = available.shape[:-1]
        # The layer holds categories, not amounts, so each owner gets a plane of its own.
        planes = screen.view(-1, SIZE, SIZE, 1) == torch.arange(1, OWNERS)  # [states, y, x, 4]
        features = self.convolutions(planes.float().permute(0, 3, 1, 2))  # [states, 16, y, x]
        summary = features.flatten(2).max(2).values.view(*batch, -1)  # each feature at its peak
        pixels = self.pixel(features).view(*batch, SIZE * SIZE)  # a pixel is y * SIZE + x
        functions = self.function(summary).masked_fill(~available, -torch.inf)
        value = self.value(summary).view(batch)
        return Categorical(logits=functions), Categorical(logits=pixels), value


# Acting.


class Rollout(NamedTuple):
    screen: Tensor  # [T + 1, N, SIZE, SIZE, 1]: the state before each step, and after the last
    available: Tensor  # [T + 1, N, 3]
    function: Tensor  # [T, N], like the rest
    pixel: Tensor
    reward: Tensor
    terminal: Tensor  # nothing follows this step. Running out of time does not count.
    live: Tensor  # False for the step after an episode's last, which only resets the game


@torch.no_grad()
def play(network: Network, count: int, seed: int, steps: int) -> Iterator[Rollout]:
    """Play `count` games for ever, `steps` steps at a time, with the network as it then is."""
    games = make_games(count)
    state, live = to_state(games.reset(seed=seed)[0]), np.ones(count, bool)
    while True:
        states, transitions = [state], []
        for _ in range(steps):
            functions, pixels, _ = network(*state)
            action = functions.sample(), pixels.sample()
            observation, reward, terminal, timed_out, _ = games.step(to_calls(*action))
            outcome = torch.tensor(reward).float(), torch.tensor(terminal), torch.tensor(live)
            state, live = to_state(observation), ~(terminal | timed_out)
            states.append(state)
            transitions.append(action + outcome)
        yield Rollout(*stacked(states), *stacked(transitions))


def stacked(steps: list[tuple[Tensor, ...]]) -> list[Tensor]:
    return [torch.stack(column) for column in zip(*steps, strict=True)]


# Learning.


def loss(network: Network, rollout: Rollout) -> Tensor:
    screen, available, function, pixel, reward, terminal, live = rollout
    functions, pixels, value = network(screen[:-1], available[:-1])

    # The return: R = r + gamma R, backwards from the value of the state after the last step.
    with torch.no_grad():
        _, _, later = network(screen[-1], available[-1])
        returns = torch.empty_like(value)
        for t in reversed(range(len(reward))):
            later = reward[t] + GAMMA * later * ~terminal[t]
            # An episode that ran out of time is bootstrapped too, from its own last state.
            returns[t] = later = torch.where(live[t], later, value[t])
    advantage = returns - value

    # The pixel is part of the action only if the function takes one.
    moved = function == MOVE
    log_pi = functions.log_prob(function) + moved * pixels.log_prob(pixel)
    entropy = functions.entropy() + moved * pixels.entropy()

    policy_loss = -log_pi * advantage.detach()  # make what went better than expected likelier
    value_loss = advantage.square() / 2  # move V(s) towards R
    return (policy_loss + VALUE_WEIGHT * value_loss - BETA * entropy)[live].mean()


def actor_learner(
    index: int, shared: Network, mean_squares: list[Tensor], counter: Tensor, seed: int, steps: int
) -> None:
    """One process. `shared` holds the paper's theta, and `own` its theta'. There are no locks."""
    seed = seed * ACTOR_LEARNERS + index
    torch.manual_seed(seed)
    torch.set_num_threads(1)
    own = Network()
    rollouts = play(own, GAMES, seed * GAMES, T_MAX)  # game i gets that seed + i
    rewards = []
    while (step := int(counter)) < steps:
        # Synchronise, theta' = theta, and act for t_max steps. Meanwhile the others move theta on.
        own.load_state_dict(shared.state_dict())
        rollout = next(rollouts)
        counter += T_MAX * GAMES

        # Accumulate gradients with respect to theta'.
        own.zero_grad()
        loss(own, rollout).backward()
        nn.utils.clip_grad_norm_(own.parameters(), MAX_GRADIENT_NORM)

        # Update theta, whatever it has become, by RMSProp with shared statistics g.
        rate = LEARNING_RATE * (1 - step / steps)
        for theta, g, mine in zip(shared.parameters(), mean_squares, own.parameters(), strict=True):
            g += 0.01 * (mine.grad.square() - g)
            theta -= rate * mine.grad / (g.sqrt() + 1e-5)

        rewards.append(rollout.reward.mean())
        if index == 0 and len(rewards) % 60 == 0:
            print(f"{step:7,} steps: {EPISODE * np.mean(rewards[-60:]):4.1f} beacons an episode")


def train(seed: int, steps: int = 160_000) -> Network:
    torch.manual_seed(seed)
    shared = Network().requires_grad_(False).share_memory()
    mean_squares = [torch.zeros_like(theta).share_memory_() for theta in shared.parameters()]
    counter = torch.tensor(0).share_memory_()  # the steps that all have played
    arguments = shared, mean_squares, counter, seed, steps
    torch.multiprocessing.spawn(actor_learner, arguments, nprocs=ACTOR_LEARNERS)
    return shared


def score(network: Network, episodes: int = 200) -> float:
    """The mean score of one episode in each of some games that training has not seen."""
    return next(play(network, episodes, seed=2**40, steps=EPISODE)).reward.sum(0).mean().item()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="A3C on MoveToBeacon")
    parser.add_argument("--seed", type=int, default=0)
    torch.set_num_threads(1)  # the network is too small to gain from more
    print(f"Score on the simulator: {score(train(parser.parse_args().seed)):.1f}")
