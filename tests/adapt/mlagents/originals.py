"""Playing an ML-Agents .onnx greedily in ONNX Runtime, beside an actor of ours."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper

from sideline_client import Policy
from sideline_client.acting.actor import Actor

ROWS, STEPS = 16, 6


def greedy_session(path):
    """Older models have no greedy outputs, and a SAC's leaves out the tanh."""
    model = onnx.load(path)
    for node in model.graph.node:
        if node.op_type == "Multinomial":
            node.CopyFrom(helper.make_node("ArgMax", node.input, node.output, axis=1))
        elif node.op_type == "RandomNormalLike":
            node.CopyFrom(helper.make_node("Sub", [node.input[0]] * 2, node.output))
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model.SerializeToString(), options)


def observe(leaf, random):
    """For us, and for Unity."""
    if leaf.is_image:
        pixels = random.integers(256, size=(ROWS, *leaf.shape), dtype=np.uint8)
        return pixels if leaf.dtype == "uint8" else pixels / 255, pixels.transpose(0, 3, 1, 2) / 255
    values = random.normal(0, 0.5, (ROWS, *leaf.shape))
    if leaf.layout == "entities":
        values *= random.random((ROWS, leaf.shape[0], 1)) < 0.5
    return values, values


def assert_plays_as(original, actor_bytes):
    session, actor, random = greedy_session(original), Actor(actor_bytes), np.random.default_rng(1)
    spaces, state = actor.spaces, None
    fed = {each.name: np.zeros((ROWS, *each.shape[1:])) for each in session.get_inputs()}
    names = [each.name for each in session.get_outputs()]
    for _ in range(STEPS):
        ours, theirs = zip(*(observe(leaf, random) for leaf in spaces.observation.leaves), strict=True)
        forbidden = [np.arange(size) == random.integers(size + 1, size=(ROWS, 1)) for size in spaces.branches]
        masks = ~np.hstack([np.zeros((ROWS, 0), bool), *forbidden])
        fed |= {f"obs_{index}": column for index, column in enumerate(theirs)} | {"action_masks": masks}
        inputs = {each.name: fed[each.name].astype(np.float32) for each in session.get_inputs()}
        outputs = dict(zip(names, session.run(None, inputs), strict=True))
        fed["recurrent_in"] = outputs.get("recurrent_out")
        expected = [outputs[name] for name in ("continuous_actions", "discrete_actions") if name in outputs]
        actions, state, _ = Policy(actor).compute_actions(
            spaces.observation.join(iter(ours)), state, masks=masks
        )
        np.testing.assert_allclose(
            spaces.action_column(actions, ROWS), np.hstack(expected), atol=1e-4, rtol=0
        )
