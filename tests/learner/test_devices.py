"""On CUDA where there is any. Elsewhere a stand-in keeps its rules, so a tensor left on the CPU shows."""

import contextlib

import numpy as np
import pytest
import torch
from gymnasium.spaces import Box, Dict, Discrete
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from sideline.algorithms import ALGORITHMS
from sideline.config.algorithms import SETTINGS
from sideline.config.schema import Config
from sideline.export.actor import actor_weights
from sideline.learner import devices
from sideline.learner.devices import check_device, choose_device, choose_threads
from sideline.learner.training_policy import TrainingPolicy
from sideline_client import SidelineError, Status
from sideline_client.acting.checkpoints import Checkpoint
from tests.rehearsal import Rehearsal
from tests.teachers import teach_alone

GPU = torch.device("cuda:0" if torch.cuda.is_available() else "meta")  # the stand-in uses only its name
SIGHT = Dict(image=Box(0, 255, (20, 20, 1), np.uint8), numbers=Box(-1, 1, (2,)))
HYBRID = Dict(jump=Discrete(2), turn=Box(-1, 1, (1,)))


def is_on_gpu(tensor):
    return tensor.is_cuda or hasattr(tensor.untyped_storage(), "on_gpu")


class StandInGpu(TorchFunctionMode):
    """Marks the storage of whatever is sent to `GPU` or made from what is there, and refuses mixtures."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__" and function.__self__ is torch.Tensor.device:
            return GPU if is_on_gpu(args[0]) else torch.device("cpu")
        if name == "cpu" or (name == "to" and GPU in [arg for arg in args if isinstance(arg, torch.device)]):
            moves = is_on_gpu(args[0]) == (name == "cpu")
            return self._mark(args[0].clone(), name == "to") if moves else args[0]
        if kwargs.get("device") == GPU:
            return self._mark(function(*args, **kwargs | {"device": "cpu"}).clone(), True)
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        if name in ("__getitem__", "__setitem__") and is_on_gpu(args[0]):
            tensors = [args[0], *(value for value in args[2:] if isinstance(value, torch.Tensor))]
        on_gpu = any(map(is_on_gpu, tensors))
        if name in ("copy_", "__set__", "__deepcopy__", "_has_compatible_shallow_copy_type"):
            return function(*args, **kwargs)
        assert not (on_gpu and name in ("numpy", "__array__")), "NumPy cannot read a GPU"
        assert not on_gpu or all(is_on_gpu(t) or t.dim() == 0 for t in tensors), f"{name} mixes devices"
        return self._mark(function(*args, **kwargs), on_gpu)

    @staticmethod
    def _mark(result, on_gpu):
        for leaf in tree_leaves(result) if on_gpu else ():
            if isinstance(leaf, torch.Tensor):
                leaf.untyped_storage().on_gpu = True
        return result


def a_gpu():
    return contextlib.nullcontext() if GPU.type == "cuda" else StandInGpu()


def play_until_learned_from(rehearsal):
    """Short episodes in one group. Half of the agents are played from outside, for those that imitate."""
    random, agents = np.random.default_rng(0), np.arange(8)
    actions = None
    for tick in range(40):
        seen = {"image": random.integers(256, size=(8, 20, 20, 1)), "numbers": random.normal(size=(8, 2))}
        status = [Status.FIRST, Status.RUNNING, Status.RUNNING, Status.TERMINATED][tick % 4]
        shown = {"actions": actions, "outside": agents < 4} if status != Status.TERMINATED else {}
        chosen = rehearsal.step(
            agents, np.full(8, status), random.random(8), seen, groups=np.ones(8), **shown
        )
        actions = actions if tick else chosen
        if tick > 12 and (metrics := rehearsal.learn()):
            return metrics
    return teach_alone(rehearsal, 1)  # cloning alone takes no batch


def test_the_stand_in_notices_a_tensor_that_was_left_behind():
    with a_gpu():
        there = torch.ones(2).to(GPU) * 2
        with pytest.raises((AssertionError, RuntimeError), match="devices"):
            there + torch.ones(2)
        with pytest.raises((AssertionError, TypeError), match=r"(?i)numpy"):
            there.numpy()


@pytest.mark.parametrize(
    ("algo", "memory"), [*((algo, "none") for algo in ALGORITHMS), ("ppo", "attention"), ("sac", "lstm")]
)
def test_everything_learns_on_the_device_of_its_network(algo, memory):
    settings = {"batch_size": 32, "memory": {"kind": memory, "size": 8, "sequence_length": 4}, "cloning": {}}
    if algo != "bc":
        settings["rewards"] = {"curiosity": {}, "rnd": {}, "gail": {"use_actions": True, "use_vail": True}}
    if algo in ("ppo", "poca"):
        settings["epochs"] = 1
    if algo in ("dqn", "sac", "frugal"):
        settings |= {"warmup": 8, "priority": 0.6, "n_step": 2, "replay_ratio": 1, "minibatch_size": 16}
    rehearsal = Rehearsal(SIGHT, Discrete(2) if algo == "dqn" else HYBRID, algo, **settings)
    untrained = actor_weights(rehearsal.network)
    with a_gpu():
        rehearsal.algorithm.to(GPU)
        metrics = play_until_learned_from(rehearsal)
        state = rehearsal.algorithm.state_dict()
        assert all(map(is_on_gpu, state.values())) and metrics.get("gradient_steps") != 0
        assert algo == "bc" or "learning_rate" in metrics
        trained = actor_weights(rehearsal.network)
    assert trained != untrained


@pytest.mark.parametrize(("first", "second"), [(GPU, "cpu"), ("cpu", GPU)])
def test_a_checkpoint_resumes_on_another_device(first, second, tmp_path):
    spaces, settings = Rehearsal(SIGHT, HYBRID).spaces, SETTINGS["ppo"]()
    with a_gpu():
        saver, resumer = (Config.model_construct(run_dir=tmp_path, device=name) for name in (first, second))
        before = TrainingPolicy("p", spaces, settings, saver, None)
        after = TrainingPolicy("p", spaces, settings, resumer, Checkpoint.open(before.save(tmp_path)))
    assert {is_on_gpu(tensor) for tensor in before.algorithm.state_dict().values()} == {first == GPU}
    assert {is_on_gpu(tensor) for tensor in after.algorithm.state_dict().values()} == {second == GPU}
    assert after.publication.weights == before.publication.weights


@pytest.mark.parametrize("device", ["cuda", "mps"])
def test_a_device_that_is_not_there_is_refused_by_name(device):
    if getattr(torch, device).is_available():
        check_device(device)
    else:
        with pytest.raises(SidelineError, match=f"--device {device} was asked for"):
            check_device(device)


def test_a_gpu_is_chosen_unasked_only_for_images(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    images, numbers = (Rehearsal(space, HYBRID).spaces for space in (SIGHT, SIGHT["numbers"]))
    assert choose_device("auto", images).type == "cuda"
    assert choose_device("auto", numbers).type == "cpu"


@pytest.mark.parametrize(
    ("sees", "hidden", "cores", "config", "threads"),
    [
        (SIGHT, [64], 2, {}, 1),
        (SIGHT, [64], 8, {}, 4),
        (SIGHT, [64], 64, {}, 8),
        (SIGHT, [64], 8, {"own_learners": ["p"]}, 2),
        (SIGHT, [64], 8, {"repeatable": True}, 1),
        (SIGHT, [64], 8, {"ray": "auto"}, 1),
        (SIGHT, [64], 8, {"num_cpus": 3}, 3),
        (SIGHT["numbers"], [64, 64], 64, {}, 1),
        (SIGHT["numbers"], [512, 512], 64, {}, 4),
    ],
)
def test_a_network_gets_the_threads_that_it_can_use_of_half_the_cores(
    sees, hidden, cores, config, threads, monkeypatch
):
    monkeypatch.setattr(devices, "usable_cores", lambda: cores)
    rehearsal = Rehearsal(sees, HYBRID, network={"hidden": hidden})
    assert choose_threads(Config(**config), rehearsal.network, rehearsal.settings) == threads
