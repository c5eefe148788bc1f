"""Checkpoints that were never trained, but whose every weight matters, and the ways to run their exports."""

import http.client
import json
from pathlib import Path

import numpy as np
import onnxruntime
import safetensors.torch
import torch

from sideline.algorithms.loading import load_algorithm
from sideline.export.actor import actor_weights
from sideline.export.formats import write_export
from sideline.runs.checkpoints import write_checkpoint
from sideline_client.acting.checkpoints import ACTOR, STATE, Checkpoint, policy_folder
from tests.rehearsal import Rehearsal

FIXTURE = Path(__file__).resolve().parent / "fixtures" / "format-1"


def craft(observation_space, action_space, algo="ppo", around=0.0, seed=0, **settings):
    """A rehearsal with random weights, whose normalisers expect observations `around` this value."""
    rehearsal = Rehearsal(
        observation_space, action_space, algo, seed, **{"network": {"hidden": [16]}} | settings
    )
    rehearsal.perturb()
    for name, tensor in rehearsal.network.state_dict().items():
        if name.endswith(".mean"):
            tensor.add_(around)
        elif name.endswith("epsilon"):
            tensor.fill_(0.3)
    rehearsal.publish()
    return rehearsal


def save(rehearsal, run, policy="default", iteration=1, score=None):
    path = policy_folder(run, policy) / f"{iteration:06}-{iteration * 100}"
    checkpoint = Checkpoint(
        path,
        policy=policy,
        iteration=iteration,
        env_steps=iteration * 100,
        seconds=1.0,
        version=iteration,
        episode_return_mean=score,
        returns=[],
        settings=rehearsal.settings.model_dump(mode="json"),
        spaces=rehearsal.spaces,
        logged_state_size=rehearsal.actor.logged_state_size,
        sha256={},
    )
    state = {name: tensor.clone().contiguous() for name, tensor in rehearsal.algorithm.state_dict().items()}
    actor = rehearsal.graph + actor_weights(rehearsal.network)
    write_checkpoint(checkpoint, {STATE: safetensors.torch.save(state), ACTOR: actor})
    return Checkpoint.open(path)


def export(checkpoint, format_name, folder):
    path = folder / f"{checkpoint.path.parent.name}.{format_name}"
    write_export(load_algorithm(checkpoint).network, checkpoint, format_name, path)
    return path


class OnnxFile:
    """Takes and gives arrays by name. It ignores inputs that the model does not list."""

    def __init__(self, path):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        self.session = onnxruntime.InferenceSession(path, options)
        self.inputs = [value.name for value in self.session.get_inputs()]
        self.outputs = [value.name for value in self.session.get_outputs()]
        self.state_size = int(self.session.get_modelmeta().custom_metadata_map.get("state_size", 0))

    def __call__(self, inputs):
        results = self.session.run(None, {name: inputs[name] for name in self.inputs})
        return dict(zip(self.outputs, results, strict=True))


class TorchFile:
    def __init__(self, path):
        extra = {"sideline.json": ""}
        self.module = torch.export.load(path.open("rb"), extra_files=extra).module()
        vars(self).update(json.loads(extra["sideline.json"]))

    def __call__(self, inputs):
        results = self.module(*(torch.tensor(inputs[name]) for name in self.inputs))
        return {name: result.detach().numpy() for name, result in zip(self.outputs, results, strict=True)}


class Http:
    """One keep-alive connection."""

    def __init__(self, address):
        self._connection = http.client.HTTPConnection(address, timeout=120)

    def request(self, method, path, body=None):
        self._connection.request(method, path, body)
        response = self._connection.getresponse()
        text = response.read().decode()
        return response.status, json.loads(text) if "json" in response.headers["Content-Type"] else text

    def post(self, policy, **body):
        text = json.dumps(body, default=lambda array: np.asarray(array).tolist())
        return self.request("POST", f"/v1/policies/{policy}/act", text)

    def act(self, policy, **body):
        status, answer = self.post(policy, **body)
        assert status == 200, answer
        return answer

    def close(self):
        self._connection.close()
