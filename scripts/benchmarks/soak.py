"""Abuse on loopback, bounded in time: random kills, garbage, and crowds."""

import asyncio
import contextlib
import json
import random
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import fmean

import numpy as np
import psutil
from gymnasium.spaces import Box, Discrete

from benchmarks.commands import SCRIPTS, SIDELINE
from benchmarks.garbage import BEHAVIOR, send_garbage
from benchmarks.servers import Running, every_policy, serving
from benchmarks.swarm import lone_game
from benchmarks.targets import Target
from sideline.runs.checkpoints import newest_whole
from sideline_client import Client, ServerUnavailable, Status, Tick
from sideline_client.acting.checkpoints import checkpoint_paths, find_checkpoint, policy_folder
from sideline_client.transport.channel import fetch_status

MINUTES = 15
PROCESSES, GAMES_EACH = 8, 4
GARBAGE = 100_000
HANG_SECONDS = 90  # a game that makes no step for this long has hung
EXPECTED = {"OK", "INVALID_ARGUMENT", "FAILED_PRECONDITION", "RESOURCE_EXHAUSTED"}


def open_to_garbage(*arguments: str) -> contextlib.AbstractContextManager[Running]:
    """Damaged names would otherwise use up limits.policies, and the garbage would stop at the door."""
    return serving(f"--set=mapping=[{{behavior: default}}, {{policy: {BEHAVIOR}}}]", "--seed=1", *arguments)


def start_games(address: str, number: int) -> subprocess.Popen[bytes]:
    command = [sys.executable, "-m", "benchmarks.players", address, str(number), str(GAMES_EACH)]
    return subprocess.Popen(command, cwd=SCRIPTS, stderr=subprocess.DEVNULL)


class Watch:
    """Looks at the server once a second."""

    def __init__(self, server: Running) -> None:
        self._server, self._began = server, time.monotonic()
        self.memory: list[tuple[float, float]] = []
        self.unbalanced = self.looks = 0
        self.longest_stall = 0.0
        self._moved: dict[str, tuple[object, float]] = {}
        self._last_kill = self._began

    def killed(self) -> None:
        self._last_kill = time.monotonic()

    def look(self) -> None:
        now = time.monotonic()
        with contextlib.suppress(ServerUnavailable):
            status = fetch_status(self._server.address)
            self.looks += 1
            for policy in status["policies"]:
                self.unbalanced += 2 * policy["rows"]["received"] != sum(policy["rows"].values())
            for game in status["games"]:
                if game["name"].startswith("player") and game["steps"]:
                    progress = game["game_id"], game["steps"]
                    if self._moved.get(game["name"], (None,))[0] != progress:
                        self._moved[game["name"]] = progress, now
        if now - self._last_kill > 10:  # a process that is still loading would flatter the figure
            with contextlib.suppress(psutil.NoSuchProcess):
                self.memory.append((now - self._began, self._server.resident_megabytes()))
        names = [f"player {number}" for number in range(PROCESSES * GAMES_EACH)]
        stall = max(now - self._moved.get(name, (None, self._began))[1] for name in names)
        self.longest_stall = max(self.longest_stall, stall)


def measure_soak() -> tuple[str, bool]:
    chance, seconds, kills = random.Random(0), MINUTES * 60, {"game": 0, "gateway": 0, "learner": 0}
    with open_to_garbage("--set=limits.steady_seconds=5", "--checkpoint-freq=3") as server:
        send_garbage(server.address, 1, seed=0)
        games, watch = [start_games(server.address, number) for number in range(PROCESSES)], Watch(server)
        try:
            with ThreadPoolExecutor(1) as pool:
                garbage = pool.submit(send_garbage, server.address, GARBAGE, 1, seconds)
                began = time.monotonic()
                next_kill = began + 30
                while time.monotonic() < began + seconds:
                    watch.look()
                    if time.monotonic() > next_kill:
                        victim = chance.choice(list(kills))
                        if victim == "game":
                            games[number := chance.randrange(PROCESSES)].kill()
                            games[number].wait()
                            games[number] = start_games(server.address, number)
                        else:
                            server.processes(victim)[0].kill()
                            watch.killed()
                        kills[victim] += 1
                        next_kill = time.monotonic() + chance.uniform(15, 45)
                    time.sleep(1)
                outcomes = garbage.result()
            status, quitters = fetch_status(server.address), sum(game.poll() is not None for game in games)
        finally:
            for game in games:
                game.kill()
                game.wait()
        lines = map(json.loads, (server.run / "metrics.jsonl").read_text(encoding="utf-8").splitlines())
        returns = [line["episode_return_mean"] for line in lines if line["policy"] == "default"]
    middle, last = (
        fmean(m for at, m in watch.memory if part <= 3 * at / seconds < part + 1) for part in (1, 2)
    )
    crashes = status["restarts"] - kills["gateway"] - kills["learner"]
    faults = sum(count for outcome, count in outcomes.items() if outcome not in EXPECTED)
    text = (
        f"kills: {kills}; longest stall of a game {watch.longest_stall:.0f} s; games that quit {quitters}; "
        f"counters unbalanced in {watch.unbalanced} of {watch.looks} looks; "
        f"return {returns[0]:.0f} to {returns[-1]:.0f}; memory {middle:.0f} then {last:.0f} MB; "
        f"garbage: {dict(outcomes)}; crashes not ours {crashes}"
    )
    healthy = not (watch.unbalanced or quitters or crashes or faults) and watch.longest_stall < HANG_SECONDS
    return text, healthy and returns[-1] > 10 * returns[0] and abs(last / middle - 1) <= 0.1


def measure_garbage() -> tuple[str, bool]:
    with open_to_garbage() as server:
        began = time.monotonic()
        outcomes = send_garbage(server.address, 1, seed=0) + send_garbage(server.address, GARBAGE - 1, seed=2)
        restarts, ended_well = fetch_status(server.address)["restarts"], server.stop()
    text = f"{dict(outcomes)}, in {time.monotonic() - began:.0f} s; {restarts} restarts"
    return text, outcomes.keys() <= EXPECTED and not restarts and ended_well


def measure_kills_during_saves(kills: int = 100) -> tuple[str, bool]:
    """Kills a process that saves without pause, through the learner's own code."""
    chance, loadable, mid_save = random.Random(0), 0, 0
    large = every_policy("batch_size=16", "network.hidden=[512, 512]")
    with serving(*large, "--stop-iters=1") as server:
        subprocess.run(
            [*SIDELINE, "play", "--env", "CartPole-v1", "--server", server.address], capture_output=True
        )
        server.process.wait()
        folder = policy_folder(server.run, "default")
        for _ in range(kills):
            command = [sys.executable, "-m", "benchmarks.saver", str(server.run)]
            with subprocess.Popen(command, cwd=SCRIPTS, stdout=subprocess.PIPE) as saver:
                assert saver.stdout is not None
                saver.stdout.readline()
                time.sleep(chance.uniform(0, 0.1))
                saver.kill()
            mid_save += (folder / ".scratch").exists()
            newest = checkpoint_paths(folder)[0]
            whole = newest_whole(folder)
            loadable += whole is not None and whole.path == newest
        saves = find_checkpoint(server.run).iteration
        with serving(*large, f"--run-dir={server.run}") as resumed:
            resumes = resumed.stop() and f"iteration {saves}." in resumed.output
    after = "then resumed" if resumes else "did not resume"
    text = f"{loadable} of {kills} whole; {mid_save} left a partial folder; a server {after}"
    return text, loadable == kills and resumes


def measure_connections(count: int = 1000) -> tuple[str, bool]:
    async def game(address: str, number: int, everyone: asyncio.Barrier) -> bool:
        async with lone_game(address, str(number)) as step:
            await everyone.wait()
            answered = [await step() for _ in range(5)]
            await everyone.wait()
            return all(answered)

    async def crowd(address: str) -> int:
        everyone = asyncio.Barrier(count)
        return sum(await asyncio.gather(*(game(address, number, everyone) for number in range(count))))

    with serving() as server:
        began = time.monotonic()
        served = asyncio.run(crowd(server.address))
        return (
            f"{served:,} open at once, each answered 5 times, in {time.monotonic() - began:.0f} s",
            served == count,
        )


def peak_megabytes(agents: int) -> float:
    """While one remote game of this many agents trains for five iterations."""
    random, peak, done = np.random.default_rng(0), 0.0, threading.Event()
    with serving() as server, Client(server.address, "remote") as client:
        squad = client.declare(Box(-np.inf, np.inf, (64,)), Discrete(4))
        tick = Tick(
            np.arange(agents),
            np.full(agents, Status.FIRST),
            np.ones(agents),
            random.normal(size=(agents, 64)),
        )

        def sample() -> None:
            nonlocal peak
            while not done.wait(0.05):
                peak = max(peak, server.resident_megabytes())

        (sampler := threading.Thread(target=sample)).start()
        while not any(policy["iteration"] >= 5 for policy in fetch_status(server.address)["policies"]):
            client.step({squad: tick})
            tick.status = np.full(agents, Status.RUNNING)
        done.set()
        sampler.join()
    return peak


def measure_growth() -> tuple[str, bool]:
    few, many = peak_megabytes(400), peak_megabytes(4000)
    kilobytes = 1000 * (many - few) / 3600
    return f"{kilobytes:.0f} KB ({few:.0f} to {many:.0f} MB at the peak)", kilobytes <= 50


TARGETS = [
    Target(
        f"{MINUTES} minutes of {PROCESSES * GAMES_EACH} games, random kills and a client that sends garbage",
        "no hang or crash, counters balance, it learns, memory within 10%",
        measure_soak,
    ),
    Target(f"{GARBAGE:,} damaged messages", "no crash", measure_garbage),
    Target("100 kills during saves", "a loadable run each time", measure_kills_during_saves),
    Target("1,000 connections at once", "all served", measure_connections),
    Target("Growth from 400 to 4,000 agents with 64 floats", "at most 50 KB an agent", measure_growth),
]
