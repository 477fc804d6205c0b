import gymnasium as gym
import numpy as np
import pytest

from sc2agents.envs.shaping import SupplyBonus
from sc2agents.envs.wrappers import OWN_REWARD, Wrapped
from sc2gym import UsageError, scripted
from sc2gym.spec import Player

MAP = "CollectMineralsAndGas"


def test_each_scv_is_paid_for_once_and_the_score_leaves_that_out():
    games = gym.make_vec("SC2Game-v0", 2, map_name=MAP, **scripted.needs(MAP))
    envs = Wrapped(games, [("supply_bonus", SupplyBonus)])
    player = scripted.player_for(games.unwrapped.settings)
    observations, _ = envs.reset(seed=0)
    for _ in range(2):  # the second time, after a reset that takes the new SCVs away
        bonuses = np.zeros(2)
        for _ in range(80):
            observations, rewards, _, _, info = envs.step(player.act(observations))
            bonuses += rewards - info[OWN_REWARD]
        trained = observations["player"][:, Player.FOOD_USED] - 12
        assert trained.min() >= 2
        assert bonuses.tolist() == (150 * trained).tolist()
        observations, _ = envs.reset()


def test_an_environment_without_supply_is_refused():
    with pytest.raises(UsageError, match="`player` observation"):
        SupplyBonus(gym.make_vec("CartPole-v1", 2))
