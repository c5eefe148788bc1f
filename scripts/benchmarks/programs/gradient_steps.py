"""PPO's gradient step in plain torch, on rows that are already in memory. Prints rows a second.

Takes: OBSERVATION_SIZE CHOICES MINIBATCH_ROWS SECONDS.
"""

import json
import sys
import time

import torch
from torch import nn

SIZE, CHOICES, ROWS = map(int, sys.argv[1:4])
SECONDS = float(sys.argv[4])


def network(outputs: int) -> nn.Module:
    return nn.Sequential(nn.Linear(SIZE, 64), nn.Tanh(), nn.Linear(64, 64), nn.Tanh(), nn.Linear(64, outputs))


policy, critic = network(CHOICES), network(1)
optimizer = torch.optim.Adam([*policy.parameters(), *critic.parameters()], fused=True)
observations, actions = torch.randn(ROWS, SIZE), torch.randint(CHOICES, (ROWS, 1))
logged, advantages, returns = torch.full((ROWS, 1), 1 / CHOICES).log(), *torch.randn(2, ROWS, 1)


def step() -> None:
    ratio = (policy(observations).log_softmax(1).gather(1, actions) - logged).exp()
    gain = torch.minimum(ratio * advantages, ratio.clamp(0.8, 1.2) * advantages).mean()
    optimizer.zero_grad()
    ((critic(observations) - returns).square().mean() - gain).backward()
    optimizer.step()


step()
began, steps = time.perf_counter(), 0
while (elapsed := time.perf_counter() - began) < SECONDS:
    step()
    steps += 1
print(json.dumps({"rate": steps * ROWS / elapsed}))
