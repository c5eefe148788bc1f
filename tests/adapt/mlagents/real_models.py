"""Run by mlagents' own Python: its trainers save a results folder with each kind of network.

Beside each behavior's files is values.npz: some observations, and what its networks make of them.
"""

import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from mlagents.plugins.trainer_type import register_trainer_plugins
from mlagents.trainers.behavior_id_utils import BehaviorIdentifiers
from mlagents.trainers.settings import TrainerSettings
from mlagents.trainers.torch_entities.encoders import Normalizer
from mlagents_envs.base_env import (
    ActionSpec,
    BehaviorSpec,
    DimensionProperty,
    ObservationSpec,
    ObservationType,
)

STEP = 700
PLAIN, SPATIAL = DimensionProperty.NONE, DimensionProperty.TRANSLATIONAL_EQUIVARIANCE
SIDES = {1: (PLAIN,), 2: (DimensionProperty.VARIABLE_SIZE, PLAIN), 3: (PLAIN, SPATIAL, SPATIAL)}
MEMORY = {"memory_size": 12, "sequence_length": 8}

# The trainer, the sensors' shapes, the continuous actions, the branches, and the network's settings.
BEHAVIORS = {
    "Simple": ("ppo", [(3, 20, 24), (4,)], 2, (), {"normalize": True}),
    "Nature": ("ppo", [(1, 36, 40)], 0, (3,), {"vis_encode_type": "nature_cnn"}),
    "Match3": ("poca", [(2, 5, 6), (1, 6, 6)], 0, (2, 3), {"vis_encode_type": "match3", "memory": MEMORY}),
    "Resnet": ("sac", [(3,), (3, 15, 19)], 1, (2,), {"vis_encode_type": "resnet"}),
    "Dense": ("ppo", [(2, 3, 4)], 1, (), {"vis_encode_type": "fully_connected", "num_layers": 1}),
    "Lists": ("poca", [(4, 3), (5,), (2, 6)], 1, (2,), {"normalize": True}),
    "OnlyList": ("ppo", [(4, 3)], 0, (3,), {}),
    "3DBall": ("ppo", [(8,)], 2, (), {"normalize": True}),
    "Two-1": ("sac", [(3,), (5,)], 2, (3,), {}),
    "Goal": ("ppo", [(3,), (2,)], 1, (), {}),
}


def save(results, name, kind, shapes, continuous, branches, network):
    written = {
        "trainer_type": kind,
        "hyperparameters": {},
        "network_settings": {"hidden_units": 24, **network},
    }
    settings, folder = TrainerSettings.structure(written, TrainerSettings), results / name
    use = ObservationType.GOAL_SIGNAL if name == "Goal" else ObservationType.DEFAULT
    sensors = [ObservationSpec(shape, SIDES[len(shape)], use, "") for shape in shapes]
    trainer = TRAINERS[kind](name, 1, settings, True, False, 0, str(folder))
    behavior = BehaviorIdentifiers.from_name_behavior_id(name)
    policy = trainer.create_policy(behavior, BehaviorSpec(sensors, ActionSpec(continuous, branches)))
    trainer.add_policy(behavior, policy)
    modules = [each for each in trainer.model_saver.modules.values() if isinstance(each, torch.nn.Module)]
    for module in modules:
        perturb(module)
    policy.set_step(STEP)
    trainer.model_saver.copy_final_model(trainer.model_saver.save_checkpoint(name, STEP)[0])

    seen, action, values = [torch.randn(5, *shape) for shape in shapes], torch.rand(5, continuous), {}
    if kind == "ppo":
        values["critic"] = trainer.optimizer.critic(seen)[0]["extrinsic"]
    elif kind == "sac":
        values["critics"] = torch.stack([q["extrinsic"] for q in trainer.optimizer.q_network(seen, action)])
        hidden, _ = policy.actor.network_body(seen)
        values["log_std"] = policy.actor.action_model._continuous_distribution.log_sigma(hidden)
    np.savez(folder / "values.npz", *seen, action=action, **values)


def perturb(module):
    """So that every bias and statistic matters. A trainer's normalisers all see the same steps."""
    for parameter in module.parameters():
        if parameter.requires_grad:
            parameter += torch.randn_like(parameter) * 0.5 * max(parameter[0].numel(), 4) ** -0.5
    for normalizer in (each for each in module.modules() if isinstance(each, Normalizer)):
        steps = np.random.default_rng(0).normal(0.5, 2, (50, len(normalizer.running_mean)))
        normalizer.update(torch.tensor(steps, dtype=torch.float32))


warnings.simplefilter("ignore")
TRAINERS, _ = register_trainer_plugins()
torch.set_num_threads(1)
torch.manual_seed(0)
with torch.no_grad():
    for name, described in BEHAVIORS.items():
        save(Path(sys.argv[1]), name, *described)
