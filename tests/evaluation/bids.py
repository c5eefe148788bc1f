"""A duel whose players' strengths are known: the higher bids win. Also checkpoints that always bid alike."""

from typing import ClassVar

import numpy as np

from sideline.evaluation.arena import Arena
from sideline.evaluation.lineup import Lineup
from sideline_client.games.options import GameOptions
from tests.crafted import craft, save
from tests.evaluation.echo import Echo

NAMES = ["player_0", "player_1"]


class Bids:
    """It names no teams. Each player bids `rounds` times, and the first player starts with `lead`."""

    possible_agents, rounds, lead = NAMES, 1, 0

    def observation_space(self, name):
        return Echo.observation_space

    def action_space(self, name):
        return Echo.action_space

    def reset(self, seed=None):
        self.agents, self.left, self.ahead = NAMES, self.rounds, self.lead
        return dict.fromkeys(NAMES, np.float32([0.5])), {}

    def step(self, actions):
        self.left -= 1
        self.ahead += actions["player_0"] - actions["player_1"]
        won = np.sign(self.ahead) * (self.left == 0)
        seen, ended = dict.fromkeys(NAMES, np.float32([0.5])), dict.fromkeys(NAMES, self.left == 0)
        return seen, {"player_0": won, "player_1": -won}, ended, {}, {}

    def close(self):
        pass


class Uneven(Bids):
    metadata: ClassVar = {"teams": {"player_0": 0, "player_1": 1}}
    lead = 1


class Long(Bids):
    rounds = 2


def save_bidders(run, *bids, spaces=(Echo.observation_space, Echo.action_space), policy="default"):
    """A checkpoint for each bid, in this order."""
    rehearsal = craft(*spaces)
    output, saved = rehearsal.network.head.output, []
    for iteration, bid in enumerate(bids, 1):
        output.weight.data.zero_()
        output.bias.data.zero_()[bid] = 1
        saved.append(save(rehearsal, run, policy, iteration))
    return saved


def arena(run, game):
    return Arena(Lineup(run, seed=0), GameOptions(env_fn=f"{game.__module__}:{game.__name__}"))
