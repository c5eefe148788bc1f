import pickle
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy

from sideline.demonstrations import format, recorder
from sideline.demonstrations.reading import read_demonstrations
from sideline_client import SidelineError, Space
from sideline_client.protocol.spaces import Spaces

# Written by the first release. It must never be written again.
FIRST_FORMAT = Path(__file__).parent.parent / "fixtures" / "format-1.sldemo"


def test_the_first_format_still_opens():
    behavior, spaces, (rows, episode, age) = read_demonstrations(FIRST_FORMAT)
    assert (behavior, spaces.branches, spaces.continuous) == ("Pilot", (3,), 1)
    assert (episode.tolist(), age.tolist(), rows.status.tolist()) == ([0, 0, 0], [0, 1, 2], [1, 0, 3])
    assert (rows.chooser[:2].tolist(), rows.action[:2].tolist()) == ([2, 2], [[350, 1], [425, 2]])
    assert (rows.reward.tolist(), rows.mask[0].tolist()) == ([0, 0.5, 0.5], [0, 1, 1])
    assert [column[1].tolist() for column in rows.observations] == [[1, -1], 1]


def test_a_folder_is_read_as_one_whose_episodes_stay_apart(tmp_path):
    for name in ("a.sldemo", "b.sldemo", "notes.txt", "._a.sldemo"):
        (tmp_path / name).write_bytes(FIRST_FORMAT.read_bytes())
    assert read_demonstrations(tmp_path).shown.episode.tolist() == [0, 0, 0, 1, 1, 1]


class Marker:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda data, folder: data[:-1], "cut off"),
        (lambda data, folder: data[:40], "cut off"),
        (lambda data, folder: b"", "cut off"),
        (lambda data, folder: data[:-1] + b"\x07", "not those that were saved"),
        (lambda data, folder: data.replace(b'demonstration":"1"', b'demonstration":"2"'), "Upgrade Sideline"),
        (lambda data, folder: safetensors.numpy.save({"weight": np.ones(1)}), "not a recording"),
        (lambda data, folder: pickle.dumps(Marker(folder / "marker")), "another format"),
    ],
)
def test_a_bad_file_is_refused_with_its_name_and_the_cause(tmp_path, change, cause):
    (tmp_path / "bad.sldemo").write_bytes(change(FIRST_FORMAT.read_bytes(), tmp_path))
    with pytest.raises(SidelineError, match=rf"bad\.sldemo.*{cause}"):
        read_demonstrations(tmp_path)
    assert not (tmp_path / "marker").exists()


def test_a_missing_file_an_empty_folder_and_other_spaces_are_refused(tmp_path):
    with pytest.raises(SidelineError, match=r"none\.sldemo: No such file"):
        read_demonstrations(tmp_path / "none.sldemo")
    with pytest.raises(SidelineError, match="has no demonstration"):
        read_demonstrations(tmp_path)
    other = Spaces(read_demonstrations(FIRST_FORMAT).spaces.observation, Space("discrete", sizes=(7,)))
    with pytest.raises(SidelineError, match=r"format-1\.sldemo has actions of .*the game has discrete \[7\]"):
        read_demonstrations(FIRST_FORMAT, other)


def test_a_recorder_writes_an_episode_when_it_ends_and_holds_it_while_it_cannot(tmp_path, caplog):
    _, spaces, shown = read_demonstrations(FIRST_FORMAT)
    folder = tmp_path / "new"
    writer = recorder.Recorder(folder, "../Pilot", spaces, 1 << 20)
    writer.watch(shown, open_episodes=shown.episode[:1])
    folder.rmdir()  # which is possible only because nothing has been written
    writer.close()
    assert "could not be written" in caplog.text
    folder.mkdir()
    writer.close()
    (file,) = folder.iterdir()
    assert format.read_own(file).behavior == "../Pilot"
    np.testing.assert_array_equal(format.read_own(file).shown.rows.action, shown.rows.action)


def test_a_recorder_that_cannot_write_holds_only_so_much(tmp_path, caplog, monkeypatch):
    _, spaces, shown = read_demonstrations(FIRST_FORMAT)
    monkeypatch.setattr(recorder, "GATHER_SECONDS", -1)
    writer = recorder.Recorder(folder := tmp_path / "new", "Pilot", spaces, 2 * shown.nbytes)
    folder.rmdir()
    for episode in range(4):
        writer.watch(shown._replace(episode=shown.episode + episode), open_episodes=shown.episode[:0])
    assert "Dropped 6 recorded steps" in caplog.text
    folder.mkdir()
    writer.close()
    assert read_demonstrations(folder).shown.steps == 2


def test_the_readers_cost_a_learners_start_neither_grpc_nor_pillow():
    script = "import sys, sideline.demonstrations.reading; print({'grpc', 'PIL'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
