"""Games whose own reward says too little: a sacrifice, and a maze. Plain PPO is the control for each."""

from collections.abc import Sequence
from statistics import median

from benchmarks.commands import train
from benchmarks.targets import SEEDS, Target, reach
from benchmarks.trapdoor import MEMBERS, WIN

TRAPDOOR = ["--env-fn", "benchmarks.trapdoor:Trapdoor", f"--set=defaults.return_window={100 * MEMBERS}"]
TRAPDOOR_STEPS, TRAPDOOR_SOLVED = 50_000, round(0.95 * WIN, 3)

_PPO = ["batch_size=1024", "epochs=4", "entropy=0.01"]
MAZE = ["--env-fn", "benchmarks.maze:Maze", "--num-envs=32", *(f"--set=defaults.{each}" for each in _PPO)]
MAZE_STEPS, MAZE_SOLVED = 150_000, 0.9


def control(name: str, arguments: Sequence[str], reward: float, steps: int, must_fail: bool) -> Target:
    def measure() -> tuple[str, bool]:
        stops = [f"--stop-reward={reward}", f"--stop-timesteps={steps}"]
        runs = [train([*arguments, *stops], seed) for seed in SEEDS]
        each = "; ".join(f"{run.final_return:.3g} at {run.steps:,}" for run in runs)
        text = f"{median(run.final_return for run in runs):.3g} ({each})"
        return text, not (must_fail and any(run.reached for run in runs))

    return Target(name, f"below {reward:g} for {steps:,} steps" if must_fail else "reported", measure)


TARGETS = [
    reach("Trapdoor, poca", [*TRAPDOOR, "--algo=poca"], TRAPDOOR_SOLVED, TRAPDOOR_STEPS),
    control("Trapdoor, plain PPO", TRAPDOOR, TRAPDOOR_SOLVED, TRAPDOOR_STEPS, must_fail=False),
    reach("Maze, curiosity", [*MAZE, "--set=defaults.rewards.curiosity={}"], MAZE_SOLVED, MAZE_STEPS),
    reach("Maze, distillation", [*MAZE, "--set=defaults.rewards.rnd={}"], MAZE_SOLVED, MAZE_STEPS),
    control("Maze, plain PPO", MAZE, MAZE_SOLVED, MAZE_STEPS, must_fail=True),
]
