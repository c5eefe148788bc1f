import numpy as np
import pytest
import torch
from gymnasium.spaces import Discrete

from sideline.algorithms.poca import Company, posthumous_returns
from sideline.experience.groups import NOBODY
from sideline_client import Status
from tests.rehearsal import Rehearsal
from tests.toys import QUICK


@pytest.mark.parametrize(
    ("lam", "expected"), [(1, [1 + 0.5 * (2 + 4), 4, 8]), (0, [1 + 0.5 * (2 + 6), 4, 8])]
)
def test_a_leavers_return_goes_on_through_each_heir(lam, expected):
    # Three agents take a step each. The first inherits the second's, and the second the third's.
    learn, heirs = torch.tensor([True, False] * 3), torch.tensor([NOBODY, 2, NOBODY, 4, NOBODY, NOBODY])
    rewards, values = torch.tensor([1.0, 0, 0, 0, 8, 0]), torch.tensor([9.0, 2, 6, 0, 8, 0])
    assert posthumous_returns(rewards, values, learn, heirs, 0.5, lam)[learn].tolist() == expected


def test_a_critics_view_depends_on_who_the_mates_are_but_not_on_their_order_or_padding():
    torch.manual_seed(0)
    company, situation, members = Company(3, 5), torch.randn(1, 3), torch.randn(4, 5)

    def view(*mates):
        return company(situation, members, torch.tensor([mates]))

    torch.testing.assert_close(view(0, 1), view(NOBODY, 1, NOBODY, 0))
    torch.testing.assert_close(view(NOBODY), view(NOBODY, NOBODY))
    assert not torch.allclose(view(0, 1), view(0, 2))


@pytest.mark.parametrize(
    ("algo", "memory", "learns"), [("poca", "none", True), ("poca", "lstm", True), ("ppo", "none", False)]
)
def test_an_agent_learns_to_leave_at_a_cost_so_that_a_group_of_any_size_scores_later(algo, memory, learns):
    sizes = [2, 3, 5] * 4
    groups = np.repeat(np.arange(1, len(sizes) + 1), sizes)
    agents, leaders = np.arange(len(groups)), np.diff(groups, prepend=0) == 1
    memory = {"kind": memory, "size": 8, "sequence_length": 2}
    rehearsal = Rehearsal(Discrete(3), Discrete(2), algo, memory=memory, **QUICK)

    def step(who, status, rewards, seen, shared):
        status, rewards, seen, shared = (
            np.broadcast_to(x, len(agents))[who] for x in (status, rewards, seen, shared)
        )
        return rehearsal.step(agents[who], status, rewards, seen, groups=groups[who], group_rewards=shared)

    for _ in range(40):
        left = (step(agents, Status.FIRST, 0, leaders * 1, 0) == 1) & leaders
        opened = np.isin(groups, groups[left])
        step(agents, np.where(left, Status.TERMINATED, Status.RUNNING), -0.2 * left, 2 * opened, 0)
        step(~left, Status.TERMINATED, 0, 2 * opened, opened)
        rehearsal.learn()
    assert opened.mean() > 0.8 if learns else opened.mean() < 0.2
