"""Each example, run by the commands at its top, with the training cut short."""

import json
import re
import shlex
import sys

from tests.processes import ROOT

WITHOUT_SIDELINE = (
    "import runpy, sys; sys.modules.update(sideline=None, sideline_client=None); "
    "sys.argv.pop(0); runpy.run_path(sys.argv[0], run_name='__main__')"
)
BRIEFLY = ["--port=0", "--seed=0", "--stop-iters=2"]


def commands_of(example):
    """The arguments of each command in the example's docstring. The last command is the example itself."""
    path = ROOT / "examples" / example
    text = path.read_text(encoding="utf-8").split('"""')[1].replace("\\\n", "")
    *commands, (_, *arguments) = map(
        shlex.split, re.findall(r"^ +(?:sideline|python) (.*)", text, re.MULTILINE)
    )
    return *commands, [path, *arguments]


def test_ms_pacman_is_played_over_http_by_a_program_that_has_no_sideline(sideline):
    train, serve, play = commands_of("atari_over_http.py")
    small = ["--num-envs=1", "--set=defaults.batch_size=32", "--set=defaults.warmup=32"]
    sideline(*train, *BRIEFLY, *small, "--set=defaults.network.encoder=small").finish()
    address = sideline(*serve, "--port=0", "--http-port=0").expect(r"http://(\S+),")[1]
    output = sideline(*play, "--server", address, program=[sys.executable, "-c", WITHOUT_SIDELINE]).finish()
    points, steps = map(int, re.search(r"(\d+) points in (\d+) steps", output).groups())
    assert points > 0 and steps > 100


def test_frozen_lake_restored_with_its_memory_plays_exactly_as_in_eval(sideline):
    train, play = commands_of("frozen_lake.py")
    sideline(*train, *BRIEFLY, "--set=defaults.batch_size=256").finish()
    report = json.loads(
        sideline("eval", play[1], "--episodes=100", "--num-envs=1", "--seed=0", "--json").finish()
    )
    expected = (
        f"Mean return {report['episode_return_mean']:g}, mean length {report['episode_length_mean']:g}\n"
    )
    assert sideline(*play, program=[sys.executable]).finish() == expected


def test_every_export_of_cartpole_plays_the_same_episode_without_sideline(sideline):
    train, *exports, play = commands_of("cartpole_exports.py")
    sideline(*train, *BRIEFLY, "--repeatable").finish()  # since its score is asserted
    for export in exports:
        assert f"Wrote {export[-1]}." in sideline(*export).finish()
    output = sideline(*play, program=[sys.executable, "-c", WITHOUT_SIDELINE]).finish()
    returns = dict(re.findall(r"(\w+): return (\d+)", output))
    assert list(returns) == ["onnx", "unity", "torch"] and len(set(returns.values())) == 1
    assert int(returns["onnx"]) > 30  # a policy that always pushes one way gets 10
