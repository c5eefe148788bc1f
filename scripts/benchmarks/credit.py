"""Games whose own reward says too little: a sacrifice, and a maze. Plain PPO is the control for each."""

import json
import math
from collections.abc import Sequence
from statistics import median

from benchmarks.commands import train
from benchmarks.maze import FARTHEST
from benchmarks.servers import every_policy
from benchmarks.targets import SEEDS, Target, reach
from benchmarks.trapdoor import MEMBERS, WIN

TRAPDOOR = ["--env-fn", "benchmarks.trapdoor:Trapdoor", f"--set=defaults.return_window={100 * MEMBERS}"]
TRAPDOOR_STEPS, TRAPDOOR_SOLVED = 50_000, round(0.95 * WIN, 3)

_PPO = ["batch_size=1024", "epochs=4", "entropy=0.01"]
MAZE = ["--env-fn", "benchmarks.maze:Maze", "--num-envs=32", *every_policy(*_PPO)]
# A policy that is sure of an early lesson would not try the turns of the next.
RESTLESS_MAZE = [*MAZE, "--set=defaults.entropy=0.2"]
MAZE_STEPS, MAZE_SOLVED = 150_000, 0.9


def control(name: str, arguments: Sequence[str], reward: float, steps: int, must_fail: bool) -> Target:
    def measure() -> tuple[str, bool]:
        stops = [f"--stop-reward={reward}", f"--stop-timesteps={steps}"]
        runs = [train([*arguments, *stops], seed) for seed in SEEDS]
        each = "; ".join(f"{run.final_return:.3g} at {run.steps:,}" for run in runs)
        text = f"{median(run.final_return for run in runs):.3g} ({each})"
        return text, not (must_fail and any(run.reached for run in runs))

    return Target(name, f"below {reward:g} for {steps:,} steps" if must_fail else "reported", measure)


def measure_curriculum() -> tuple[str, bool]:
    """Only the last lesson is the maze that the other rows play, so only its episodes can solve it."""
    until = {"reward": MAZE_SOLVED, "episodes": 100}
    lessons = [{"value": start, "until": until} for start in (*range(2, FARTHEST, 2), FARTHEST)]
    curriculum = json.dumps({"lessons": [*lessons, FARTHEST]})
    arguments = [
        *RESTLESS_MAZE,
        f"--set=parameters.start_distance={curriculum}",
        f"--stop-timesteps={MAZE_STEPS}",
    ]
    taken = []
    for seed in SEEDS:
        passed = (
            line for line in train(arguments, seed).metrics if line["lesson/start_distance"] == len(lessons)
        )
        taken.append(next((line["env_steps"] for line in passed), math.inf))
    each = "; ".join(f"{steps:,}" for steps in taken)
    return f"{median(taken):,} steps ({each})", median(taken) <= MAZE_STEPS


TARGETS = [
    reach("Trapdoor, poca", [*TRAPDOOR, "--algo=poca"], TRAPDOOR_SOLVED, TRAPDOOR_STEPS),
    control("Trapdoor, plain PPO", TRAPDOOR, TRAPDOOR_SOLVED, TRAPDOOR_STEPS, must_fail=False),
    reach("Maze, curiosity", [*MAZE, "--set=defaults.rewards.curiosity={}"], MAZE_SOLVED, MAZE_STEPS),
    reach("Maze, distillation", [*MAZE, "--set=defaults.rewards.rnd={}"], MAZE_SOLVED, MAZE_STEPS),
    Target("Maze, curriculum", f"{MAZE_SOLVED:g} within {MAZE_STEPS:,} steps", measure_curriculum),
    control("Maze, plain PPO", MAZE, MAZE_SOLVED, MAZE_STEPS, must_fail=True),
    control("Maze, the curriculum's PPO without it", RESTLESS_MAZE, MAZE_SOLVED, MAZE_STEPS, must_fail=True),
]
