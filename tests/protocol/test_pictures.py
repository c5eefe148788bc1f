"""Grey and stacked frames are pictures, except to a policy that began by reading them as flat numbers."""

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete

from sideline.algorithms.replay.storage import Planes, channels
from sideline_client import Client, Policy, Space
from sideline_client.protocol.gymnasium_spaces import as_space
from tests.crafted import craft, export, save
from tests.rehearsal import Rehearsal
from tests.toys import first_tick


def pixels(*shape):
    return Box(0, 255, shape, np.uint8)


@pytest.mark.parametrize(
    ("box", "channels_first"),
    [
        (pixels(84, 80), (1, 84, 80)),
        (Box(0, 1, (84, 80)), (1, 84, 80)),
        (pixels(84, 80, 1), (1, 84, 80)),
        (pixels(4, 84, 80), (4, 84, 80)),
        (pixels(4, 84, 80, 1), (4, 84, 80)),
        (pixels(4, 84, 80, 3), (12, 84, 80)),
        (Box(0, 1, (4, 3, 84, 80)), (12, 84, 80)),
        (Box(-np.inf, np.inf, (32, 24)), None),
        (pixels(4, 128), None),
        (pixels(4, 7, 7, 3), None),
    ],
)
def test_frames_are_pictures_and_tables_and_boards_are_not(box, channels_first):
    space = as_space(box)
    assert (space.channels_first if space.is_image else None) == channels_first


FRAMES = np.random.default_rng(0).integers(256, size=(5, 2, 3, 20, 24), dtype=np.uint8)
FORMS = {
    "grey": (pixels(20, 24), FRAMES[:, 0, 0], FRAMES[:, 0, :1]),
    "stack": (pixels(2, 20, 24, 3), FRAMES.transpose(0, 1, 3, 4, 2), FRAMES.reshape(5, 6, 20, 24)),
    "stack, channels first": (pixels(2, 3, 20, 24), FRAMES, FRAMES.reshape(5, 6, 20, 24)),
    "floats to 255": (Box(0, 255, (3, 20, 24)), FRAMES[:, 0].astype(np.float32), FRAMES[:, 0]),
}


@pytest.mark.parametrize(("box", "given", "plain"), FORMS.values(), ids=FORMS)
def test_a_picture_is_read_as_the_same_planes_would_be_and_is_replayed_whole(box, given, plain, tmp_path):
    rehearsal, twin = Rehearsal(box, Discrete(2)), Rehearsal(pixels(*plain.shape[1:]), Discrete(2))
    features = rehearsal.network.sensors([torch.tensor(given)])
    torch.testing.assert_close(features, twin.network.sensors([torch.tensor(plain)]))
    export(
        save(craft(box, Discrete(9)), tmp_path), "onnx", tmp_path
    )  # raises unless it acts as the actor does

    leaf, no = rehearsal.spaces.observation, np.zeros(5, bool)
    planes, numbers = Planes(leaf, 100), np.zeros((5, channels(leaf)), np.int64)
    planes.put(given, no, numbers, no)
    assert np.array_equal(planes[numbers], given)


def test_a_policy_that_read_pictures_as_flat_resumes_and_is_inherited_with_either_declaration(
    start_server, tmp_path
):
    names = {"grey": "grey", "stack": "stack", "bright": "floats to 255"}
    today = Dict([(key, FORMS[form][0]) for key, form in names.items()])
    seen = {key: FORMS[form][1] for key, form in names.items()}
    parts = [Space("box", today[key].shape, name=key, dtype="uint8") for key in ("grey", "stack")]
    flat = Space("dict", parts=(*parts, Space("box", (3, 20, 24), name="bright", layout="image_chw")))
    stored = save(craft(flat, Box(-1e5, 1e5, (2,))), tmp_path / "run", "old")
    expected = Policy.from_checkpoint(stored.path).compute_actions(seen)[0]
    policies = {"old": {}, "heir": {"init_path": str(stored.path)}, "new": {}}
    server = start_server(defaults={"network": {"hidden": [16]}}, policies=policies)
    for mode, space in (("remote", today), ("local", today), ("remote", flat), ("local", flat)):
        with Client(server.address, mode) as client:
            tick = first_tick(FRAMES, training=False)
            tick.observations = seen
            squads = [client.declare(space, Box(-1e5, 1e5, (2,)), name) for name in ("old", "heir", "new")]
            old, heir, _ = client.step(dict.fromkeys(squads, tick)).values()
            np.testing.assert_allclose([old, heir], [expected] * 2, rtol=1e-3)
