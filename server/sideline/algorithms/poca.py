"""MA-POCA (Cohen et al., 2022): PPO whose critics see an agent's whole group, of whatever size.

Every member learns from all that the group earns, also after it has left. Its advantage is over a baseline
that knows what its mates did, so it is credited with the part that was its own doing.
"""

from dataclasses import replace

import torch
from torch import Tensor, nn

from sideline.algorithms.optimizer import Adam
from sideline.algorithms.ppo import Estimates, Ppo
from sideline.config.algorithms import PpoSettings
from sideline.experience.groups import NOBODY, line_up
from sideline.experience.segments import Segments
from sideline.models.batch import Batch, Sequences
from sideline.models.critic import Critic
from sideline.models.layers import linear, masked, mlp
from sideline_client.protocol.rows import TERMINATED
from sideline_client.protocol.spaces import Spaces


def accumulate_along(terms: Tensor, factors: Tensor, links: Tensor) -> Tensor:
    """Solve x[i] = terms[i] + factors[i] * x[links[i]]. All are [N], and each chain ends in a factor of 0."""
    for _ in range(len(terms).bit_length()):
        terms, factors, links = terms + factors * terms[links], factors * factors[links], links[links]
    return terms


def posthumous_returns(
    rewards: Tensor, values: Tensor, learn: Tensor, heirs: Tensor, gamma: float, lam: float
) -> Tensor:
    """Lambda-returns that pass from an agent who has left to its heir, and on to that one's. All are [N].

    An ending row's value is what it gets beside its heir's. `heirs` has NOBODY where there is none.
    """
    inherits = heirs != NOBODY
    links = torch.where(inherits, heirs, torch.arange(len(heirs), device=heirs.device) + learn)
    onward = accumulate_along(values, inherits.float(), links).roll(-1)
    terms = torch.where(learn, rewards + gamma * (1 - lam) * onward, values)
    return accumulate_along(terms, inherits + gamma * lam * learn, links)


class Company(nn.Module):
    """Adds to an agent's situation what it finds by attending to its mates, and how many they are."""

    SIZE, HEADS = 64, 4
    ADDED = SIZE + 1

    def __init__(self, situation: int, mate: int) -> None:
        super().__init__()
        self.embed = mlp(mate, [self.SIZE], "swish")
        self.query, self.key = linear(situation, self.SIZE, 1), linear(self.SIZE, self.SIZE, 1)

    def forward(self, situation: Tensor, members: Tensor, mates: Tensor) -> Tensor:
        """situation: [S, its size]; members: [N, a mate's size]; mates: [S, M], indices into `members`."""
        present, by_head = (mates != NOBODY).float()[:, :, None], (self.HEADS, self.SIZE // self.HEADS)
        embedded = self.embed(members[mates])
        scores = (self.query(situation)[:, None] * self.key(embedded)).unflatten(2, by_head).sum(3)
        weights = masked(scores * by_head[1] ** -0.5, present).softmax(1) * present
        found = (weights[..., None] * embedded.unflatten(2, by_head)).sum(1).flatten(1)
        return torch.cat([situation, found, present.sum(1).log1p()], 1)


class Poca(Ppo):
    def __init__(self, spaces: Spaces, settings: PpoSettings) -> None:
        super().__init__(spaces, settings)
        situation, sensed = self.network.situation_size, self.network.sensors.size
        self.company = Company(situation, sensed)
        self.acting_company = Company(situation, sensed + self.network.layout.encoded_size)
        self.critic, self.baseline = (Critic(situation + Company.ADDED, settings.network) for _ in range(2))
        self.optimizer = Adam(self.parameters(), settings.max_grad_norm)
        self.batch_spec = replace(self.batch_spec, groups=True)

    @torch.no_grad()
    def estimate(self, segments: Segments, batch: Batch, sequences: Sequences) -> Estimates:
        network, settings, learn = self.network, self.settings, batch.learn
        mates, mates_reward, heirs, bequests = (
            torch.from_numpy(column).to(learn.device) for column in line_up(segments)
        )
        # Mates are sensed once for the whole update, so a group costs no more in the encoders than one agent.
        pieces = zip(*(column.split(self.rows_at_once) for column in batch.observations), strict=True)
        sensed = torch.cat([network.sensors(piece) for piece in pieces])
        acting = torch.cat([sensed, network.layout.encode(batch.sample)], 1)

        logp, values, baselines = torch.zeros(3, len(learn), device=learn.device)
        for piece in sequences.in_pieces(self.rows_at_once // mates.shape[1]):
            rows, hidden, situation = network.unroll(batch, piece)
            policy = network.head.distribution(network.head(hidden), batch.mask[rows])
            logp[rows] = policy.log_prob(batch.sample[rows])
            before, after = self._views(situation, sensed, acting, mates[rows])
            values[rows], baselines[rows] = self.critic.value(before), self.baseline.value(after)

        strength = settings.rewards.game
        ended = torch.from_numpy(segments.rows.status == TERMINATED).to(learn.device)
        rewards, worth = (
            batch.reward + strength * mates_reward,
            torch.where(ended, strength * bequests, values),
        )
        returns = posthumous_returns(rewards, worth, learn, heirs, settings.gamma, settings.gae_lambda)
        for critic in (self.critic, self.baseline):
            critic.adapt(returns[learn])
        return Estimates(logp, values, returns - baselines, (returns, sensed, acting, mates))

    def value_loss(self, rows: Tensor, situation: Tensor, *for_critics: Tensor) -> Tensor:
        returns, sensed, acting, mates = for_critics
        views = self._views(situation, sensed, acting, mates[rows])
        pairs = zip((self.critic, self.baseline), views, strict=True)
        errors = [critic(view) - critic.normalize(returns[rows]) for critic, view in pairs]
        return torch.stack(errors).square().mean(0)

    def _views(
        self, situation: Tensor, sensed: Tensor, acting: Tensor, mates: Tensor
    ) -> tuple[Tensor, Tensor]:
        """For the critic, and for the baseline, which also sees what the mates did."""
        return self.company(situation, sensed, mates), self.acting_company(situation, acting, mates)
