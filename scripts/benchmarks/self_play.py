"""Self-play, judged against opponents that it did not train for."""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import yaml
from pettingzoo.classic import tictactoe_v3

from benchmarks.commands import SCRIPTS, train
from benchmarks.targets import Target
from sideline_client import Policy
from sideline_client.acting.actor import Actor
from sideline_client.acting.checkpoints import ACTOR, find_checkpoint

sys.path.append(str(SCRIPTS.parent))
from tests.games.unity.standin import build
from tests.games.unity.standin.chase import Act, goal_rate

SEED = 1
GAMES, MOST_LOST = 1000, 0.03
MATCHES = 4000

TIC_TAC_TOE = {
    "defaults": {
        "network": {"hidden": [128, 128], "activation": "relu", "normalize": False},
        "batch_size": 1024,
        "minibatch_size": 256,
        "epochs": 4,
        "learning_rate": {"start": 2e-3, "end": 2e-4},
        "entropy": 0.1,
        "stop_timesteps": 200_000,
        "self_play": {"save_steps": 5000, "swap_steps": 200, "team_change": 2000, "window": 40},
    },
    "game": {"env_fn": "pettingzoo.classic.tictactoe_v3:raw_env", "num_envs": 64},
}


def _trainer(steps: int) -> dict[str, Any]:
    return {
        "trainer_type": "poca",
        "hyperparameters": {"batch_size": 128, "buffer_size": 1024, "learning_rate": 3e-3},
        "network_settings": {"hidden_units": 64},
        "max_steps": steps,
        "self_play": {"save_steps": 1000, "swap_steps": 500, "team_change": steps // 5, "window": 100},
    }


CHASE = {"behaviors": {"Striker": _trainer(60_000), "Goalie": _trainer(40_000)}}


def trained(config: dict[str, Any], folder: Path, *arguments: str) -> tuple[Path, str]:
    """The run, and what it cost."""
    (path := folder / "config.yaml").write_text(yaml.safe_dump(config), encoding="utf-8")
    run = train([str(path), *arguments], SEED, folder / "run")
    return folder / "run", f"{run.steps:,} steps, {run.seconds:.0f} s"


def generations(run: Path, policy: str) -> list[Policy]:
    """Its snapshots, from the untrained one on, and then the final policy."""
    checkpoint = find_checkpoint(run, policy)
    files = [*sorted(name for name in checkpoint.sha256 if name.startswith("snapshot-")), ACTOR]
    return [Policy(Actor(checkpoint.read(name), seed=SEED)) for name in files]


def losses_to_random(policy: Policy) -> int:
    """Playing greedily, in each seat by turns."""
    env, random, lost = tictactoe_v3.raw_env(), np.random.default_rng(SEED), 0
    for game in range(GAMES):
        env.reset()
        seat = env.possible_agents[game % 2]
        while not any(env.terminations.values()):
            seen = env.observe(env.agent_selection)
            if env.agent_selection == seat:
                env.step(policy.compute_single_action(seen, explore=False, mask=seen["action_mask"])[0])
            else:
                env.step(random.choice(np.flatnonzero(seen["action_mask"])))
        lost += env.rewards[seat] < 0
    return lost


def measure_tic_tac_toe() -> tuple[str, bool]:
    with tempfile.TemporaryDirectory() as scratch:
        run, cost = trained(TIC_TAC_TOE, Path(scratch))
        untrained, *_, final = generations(run, "player")
    lost, control = losses_to_random(final) / GAMES, losses_to_random(untrained) / GAMES
    return f"loses {lost:.1%} ({cost}); untrained, {control:.1%}", lost <= MOST_LOST


def _playing(policy: Policy) -> Act:
    return lambda seen: np.asarray(policy.compute_actions(seen, explore=True)[0])


def measure_chase() -> tuple[str, bool]:
    with tempfile.TemporaryDirectory() as scratch:
        game = [f"--game={build(Path(scratch), 'Chase')}", f"--game-logs={scratch}"]
        run, cost = trained(CHASE, Path(scratch), *game)
        _, early_striker, *_, striker = map(_playing, generations(run, "Striker"))
        _, early_goalie, *_, goalie = map(_playing, generations(run, "Goalie"))
    early = goal_rate(early_striker, early_goalie, MATCHES)
    scored, let_in = goal_rate(striker, early_goalie, MATCHES), goal_rate(early_striker, goalie, MATCHES)
    margin = 4 * (0.5 / MATCHES) ** 0.5  # standard errors of a difference, at their largest
    text = f"strikers win {scored:.0%}, early ones {early:.0%}; goalie wins {1 - let_in:.0%}, early one "
    return f"{text}{1 - early:.0%} ({cost})", let_in + margin < early < scored - margin


TARGETS = [
    Target("Tic-tac-toe", f"loses at most {MOST_LOST:.0%} of {GAMES:,} to random play", measure_tic_tac_toe),
    Target(
        "Two strikers and a goalie, through the Unity bridge",
        "against the other's early snapshot, each wins more than its own early snapshot does",
        measure_chase,
    ),
]
