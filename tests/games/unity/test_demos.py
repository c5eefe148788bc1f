"""Recordings of real Unity games, replayed through the bridge."""

import io
import subprocess

import numpy as np
import pytest
from PIL import Image

from sideline_client import Status
from sideline_client.games.unity import communicator_pb2 as unity
from sideline_client.games.unity.behaviors import split_name
from tests.games.unity.demos import read_demo
from tests.games.unity.outside import MLAGENTS_BIN, UNITY_FILES, needs_mlagents, needs_unity_files
from tests.games.unity.standin import ROOT
from tests.games.watching import watch

pytestmark = [needs_unity_files, needs_mlagents]

DEMOS = UNITY_FILES / "demos"
STRETCH = 60
# The records, endings and truncations of each; then its continuous actions and its branches.
RECORDINGS = {
    "Expert3DBall": ((549, 0, 0), (2, [])),
    "Expert3DBallHard": ((276, 0, 0), (2, [])),
    "ExpertBasic": ((73, 10, 0), (0, [3])),
    "ExpertGridWorld": ((53, 13, 0), (0, [5])),
    "ExpertHallway": ((4395, 90, 0), (0, [5])),
    "ExpertPushBlock": ((2558, 95, 0), (0, [7])),
    "ExpertPyramid": ((1751, 9, 0), (0, [5])),
    "test": ((2144, 21, 21), (2, [])),
    "testdcvis": ((38, 0, 0), (0, [3, 3, 3, 2])),
    "testhybridvis": ((25, 0, 0), (3, [2])),
}


@pytest.fixture(scope="module")
def reference(tmp_path_factory):
    """What mlagents-envs decodes. That opens no socket."""
    folder = tmp_path_factory.mktemp("reference")
    subprocess.run(
        [MLAGENTS_BIN / "python", "-m", "tests.games.unity.demos", DEMOS, folder], cwd=ROOT, check=True
    )
    return {path.stem: dict(np.load(path)) for path in folder.glob("*.npz")}


def replay(address, behavior, actions, records, package):
    """The rows that the bridge makes, in the recording's order. For speed, each stretch is its own agent."""
    starts = [index for index in range(0, len(records), STRETCH) if not records[index].done]
    stretches = [records[start:end] for start, end in zip(starts, [*starts[1:], None], strict=True)]
    with watch(address, engine="unity", game_port=0) as editor:
        game, client = editor.press_play(package=package)
        game.subscribe_as_recorded(behavior, *actions)
        for step in range(max(map(len, stretches))):
            for agent, stretch in enumerate(stretches):
                for record in stretch[step : step + 1]:
                    record.agent = agent
                    game.put_record(behavior.name, record)
            game.exchange()
    ticks = [tick[split_name(behavior.name)] for tick in client.ticks]
    order = np.argsort(np.concatenate([tick.agents for tick in ticks]), kind="stable")

    def column(of):
        return np.concatenate([of(tick) for tick in ticks])[order]

    return client.squads[0].spaces, column


@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_is_decoded_as_mlagents_envs_decodes_it(address, reference, name):
    described, sent = read_demo(DEMOS / f"{name}.demo")
    records = [unity.Record.FromString(record) for record in sent]
    package = "3.0.0" if name == "testhybridvis" else "1.0.8"
    spaces, column = replay(
        address, unity.Behavior.FromString(described), RECORDINGS[name][1], records, package
    )

    assert (spaces.continuous, list(spaces.branches)) == RECORDINGS[name][1]
    status = column(lambda tick: tick.status)
    assert (len(status), sum(status > Status.FIRST), sum(status == Status.TRUNCATED)) == RECORDINGS[name][0]
    sensors = [
        column(lambda tick, index=index: spaces.observation.split(tick.observations)[index])
        for index in range(len(spaces.observation.leaves))
    ]
    if name == "testdcvis":  # mlagents-envs rejects PNGs that are declared channels last
        assert not reference[name]
        pictures = [np.asarray(Image.open(io.BytesIO(record.observations[0].pngs))) for record in records]
        np.testing.assert_array_equal(sensors, [pictures])
        return
    expected = reference[name]
    assert len(sensors) == sum(key.startswith("sensor") for key in expected)
    for index, ours in enumerate(sensors):
        comparable = ours.transpose(0, 3, 1, 2) / np.float32(255) if ours.dtype == np.uint8 else ours
        np.testing.assert_array_equal(comparable, expected[f"sensor {index}"])
    np.testing.assert_array_equal(column(lambda tick: tick.rewards), expected["rewards"])
    if spaces.branches:
        everything = np.ones(sum(spaces.branches), bool)
        masks = column(lambda tick: [everything] * len(tick.agents) if tick.masks is None else tick.masks)
        np.testing.assert_array_equal(~masks[status <= Status.FIRST], expected["forbidden"])


def test_no_recording_is_left_out():
    assert {path.stem for path in DEMOS.glob("*.demo")} == set(RECORDINGS)
