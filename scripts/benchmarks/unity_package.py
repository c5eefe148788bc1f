"""The Unity package under mono, in the tests' stand-in Academy. .ci/run installs what that needs."""

import contextlib
import math
import socket
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import fmean, median

import numpy as np
import yaml

from benchmarks.commands import SCRIPTS, SIDELINE
from benchmarks.servers import Running, every_policy, running, serving
from benchmarks.targets import SEEDS, Target
from sideline_client.transport.channel import fetch_status

sys.path.append(str(SCRIPTS.parent))
from tests.games.unity.standin.ball import TRAINER_FILE
from tests.unity.puppet import Puppet

REWARD, EPISODES, STEPS = 90, 24, 250_000
ERROR, DECISION_MS, SWAP_MS, FRAME_MS = 1e-4, 2, 1, 100
KILLED_AT, FRAMES_AWAY = 60_000, 3000
FRAMES = 1000  # between two looks at a game
# Unity's own Mono may compute floats as doubles, and may have no instructions for Vector4.
SLOWEST_MONO = "-O=-float32,-simd"
Episodes = list[tuple[int, float]]  # the steps so far, and the return


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextlib.contextmanager
def ball_server(folder: Path, port: int, seed: int, *flags: str) -> Iterator[Running]:
    """With Unity's own settings for the game. At the end it is killed, and another resumes its run."""
    (folder / "3DBall.yaml").write_text(yaml.safe_dump(TRAINER_FILE), encoding="utf-8")
    shared = ["--port=0", f"--http-port={port}", "--run-dir=run", f"--seed={seed}", *flags]
    with running([*SIDELINE, "serve", "3DBall.yaml", *shared], folder) as server:
        yield server


def recent(episodes: Episodes) -> float:
    return fmean(paid for _, paid in episodes[-EPISODES:])


def solved_at(episodes: Episodes) -> float:
    ends = range(EPISODES, len(episodes) + 1)
    return next(
        (episodes[end - 1][0] for end in ends if recent(episodes[end - EPISODES : end]) >= REWARD), math.inf
    )


def learn(mode: str, seed: int, blind: bool = False) -> Episodes:
    episodes: Episodes = []
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ball_server(Path(scratch), port, seed),
        Puppet("mono") as game,
    ):
        game.do("play", scene="Ball", address=f"127.0.0.1:{port}", inference=mode, seed=seed, blind=blind)
        while not episodes or (episodes[-1][0] <= STEPS and solved_at(episodes[-100:]) == math.inf):
            episodes += game.do("step", count=FRAMES)["episodes"]
            if game.errors:
                sys.exit(game.errors[0])
    return episodes


def measure_learning(mode: str) -> tuple[str, bool]:
    steps = [solved_at(learn(mode, seed)) for seed in SEEDS]
    return f"{median(steps):,} steps ({'; '.join(f'{each:,}' for each in steps)})", max(steps) <= STEPS


def measure_control() -> tuple[str, bool]:
    episodes = learn("local", SEEDS[0], blind=True)
    return f"{recent(episodes):.1f} after {episodes[-1][0]:,} steps", solved_at(episodes) > STEPS


def measure_agreement() -> tuple[str, bool]:
    with Puppet("mono") as game:
        files = sorted((SCRIPTS.parent / "clients" / "vectors").glob("*.plain"))
        worst = np.max([game.do("vectors", file=file)["errors"] for file in files])
    return f"{worst:.1e}, over {len(files)} kinds", worst <= ERROR


def measure_decision(options: str = "") -> tuple[str, bool]:
    """A whole step of the Academy in which all decide, while the policy trains and new weights arrive."""
    port = free_port()
    with (
        tempfile.TemporaryDirectory() as scratch,
        ball_server(Path(scratch), port, SEEDS[0]),
        Puppet("mono", MONO_ENV_OPTIONS=options) as game,
    ):
        game.do("play", scene="Ball", address=f"127.0.0.1:{port}", agents=64, period=1)
        game.do("time", count=600)
        timed = game.do("time", count=1000)
    (cpu,), (allocated,) = timed["cpu"], timed["bytes"]
    typical, slow = np.percentile(cpu, [50, 99])
    text = f"{typical:.2f} ms, and {slow:.2f} at the 99th percentile; "
    text += f"{sum(allocated):,} bytes in {len(cpu):,} decisions"
    return text, typical < DECISION_MS and not sum(allocated)


def measure_swap(inputs: int, units: int) -> tuple[str, bool]:
    swaps: list[float] = []
    port = free_port()
    small_batches = every_policy(
        f"network.hidden=[{units},{units}]", "batch_size=64", "minibatch_size=64", "epochs=1"
    )
    with serving(f"--http-port={port}", *small_batches), Puppet("mono") as game:
        game.do("open", address=f"127.0.0.1:{port}", size=inputs, agents=2, realtime=True)
        game.do("until", weights=True)
        while len(swaps) < 21:
            swaps += game.do("time", count=100, pause=5)["swaps"][0]
    swaps = swaps[1:]  # the first compiles the code
    return f"{median(swaps):.3f} ms, and {max(swaps):.3f} at the most", max(swaps) < SWAP_MS


def measure_restart() -> tuple[str, bool]:
    """A realtime game, at up to a thousand frames a second, whose server gets no chance to save."""
    episodes: Episodes = []
    frames: list[float] = []
    port = free_port()

    def play(count: int = FRAMES) -> None:
        timed = game.do("time", count=count, pause=1, quiet=False)
        episodes.extend(timed["episodes"])
        frames.extend(timed["clock"][0])

    with tempfile.TemporaryDirectory() as scratch, Puppet("mono") as game:
        start = partial(ball_server, Path(scratch), port, SEEDS[0], *every_policy("checkpoint_freq=1"))
        with start() as server:
            address = server.address
            game.do("play", scene="Ball", address=f"127.0.0.1:{port}", realtime=True)
            while sum(policy["env_steps"] for policy in fetch_status(address)["policies"]) < KILLED_AT:
                play()
            before = recent(episodes)
            frames.clear()
        play(FRAMES_AWAY)
        away = recent(episodes)
        with start():
            while recent(episodes) < REWARD and episodes[-1][0] < 4 * STEPS:
                play()
    returns = (
        f"{before:.1f} at the kill, {away:.1f} while away, {recent(episodes):.1f} at step {episodes[-1][0]:,}"
    )
    goes_on = before < REWARD <= recent(episodes)
    return f"{returns}; the longest frame took {max(frames):.0f} ms", goes_on and max(frames) < FRAME_MS


_DECISION = f"under {DECISION_MS} ms, with no allocation"
TARGETS = [
    Target("C# plain actor against ONNX Runtime", f"within {ERROR:g}", measure_agreement),
    *(
        Target(f"C# 3DBall, {mode}", f"{REWARD} within {STEPS:,} steps", partial(measure_learning, mode))
        for mode in ("local", "remote")
    ),
    Target("C# 3DBall with blind agents, the control", f"never {REWARD}", measure_control),
    Target("C# decision of 64 agents, 2x128", _DECISION, measure_decision),
    Target("The same on the slowest mono", _DECISION, partial(measure_decision, SLOWEST_MONO)),
    Target("C# swap of weights, 2x128", f"under {SWAP_MS} ms", partial(measure_swap, 8, 128)),
    Target("C# swap of weights, 5 MB", f"under {SWAP_MS} ms", partial(measure_swap, 2000, 512)),
    Target(
        "C# 3DBall across a killed server",
        f"reaches {REWARD}, with no frame of {FRAME_MS} ms",
        measure_restart,
    ),
]
