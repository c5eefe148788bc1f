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


class Painless(Uneven):
    """A loss pays nothing."""

    def step(self, actions):
        seen, paid, *rest = super().step(actions)
        return seen, {name: max(reward, 0) for name, reward in paid.items()}, *rest


class Crowded(Bids):
    possible_agents = (*NAMES, "player_2")
    metadata: ClassVar = {"teams": {name: team for team, name in enumerate(possible_agents)}}

    def reset(self, seed=None):
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, np.float32([0.5])), {}

    def step(self, actions):
        """The first of the highest bids wins."""
        winner = max(self.agents, key=actions.get)
        paid = {name: 1 if name == winner else -1 for name in self.agents}
        return self.reset()[0], paid, dict.fromkeys(self.agents, True), {}, {}


class Sacrifice(Bids):
    """Each team also has a pawn, which is its first member and falls at the first step."""

    possible_agents, rounds = ("pawn_0", "pawn_1", *NAMES), 2
    metadata: ClassVar = {"teams": {name: int(name[-1]) for name in possible_agents}}

    def reset(self, seed=None):
        super().reset()
        self.agents = list(self.possible_agents)
        return dict.fromkeys(self.agents, np.float32([0.5])), {}

    def step(self, actions):
        pawns = [name for name in self.agents if name not in NAMES]
        seen, paid, ended, *rest = super().step(actions)
        self.agents = NAMES
        seen |= dict.fromkeys(pawns, np.float32([0.5]))
        return seen, paid | dict.fromkeys(pawns, -1), ended | dict.fromkeys(pawns, True), *rest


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
