"""Streams an `mlagents_envs` environment, for those with side channels or launch code of their own."""

from typing import Any

import numpy as np

from sideline_client.client import Client
from sideline_client.games.unity.behaviors import ActionSpec, Behavior, Records, decide
from sideline_client.games.unity.sensors import Sensor
from sideline_client.games.unity.side_channels import ENGINE, PARAMETERS, STATS, SideChannels
from sideline_client.protocol.errors import SidelineError
from sideline_client.protocol.spaces import Array


class MLAgentsAdapter:
    """Plays one `mlagents_envs.BaseEnv` through a client.

    Give the environment `side_channels` beside your own, and it gets the server's engine settings and
    parameters, and reports its stats. Images are sent as bytes, unless `float_images` is set.
    """

    def __init__(self, client: Client, *, float_images: bool = False) -> None:
        try:
            from mlagents_envs.base_env import ActionTuple
            from mlagents_envs.side_channel.raw_bytes_channel import RawBytesChannel
        except ModuleNotFoundError:
            raise SidelineError(
                "MLAgentsAdapter needs the client's `mlagents` extra, which installs on Python 3.10.12."
            ) from None
        self._client = client
        self._float_images = float_images
        self._action_tuple = ActionTuple
        self._settings = SideChannels(client)
        self._channels = {channel: RawBytesChannel(channel) for channel in (ENGINE, PARAMETERS, STATS)}
        self._behaviors: dict[str, Behavior] = {}
        self._started = False

    @property
    def side_channels(self) -> list[Any]:
        """For engine settings, environment parameters and stats, in that order."""
        return list(self._channels.values())

    def reset(self, env: Any) -> None:
        """Reset the environment. Its open episodes are cut."""
        self._send_settings()
        env.reset()
        self._started = True
        for behavior in self._behaviors.values():
            behavior.forget_episodes()

    def step(self, env: Any) -> None:
        """Give each waiting agent its action, and step the environment. The first call also resets it."""
        if not self._started:
            self.reset(env)
        names, step = {}, {}
        for name, spec in env.behavior_specs.items():
            decisions, endings = env.get_steps(name)
            if len(decisions) or len(endings):
                behavior = self._behaviors.get(name) or self._declare(name, spec)
                names[behavior] = name
                step[behavior] = _read_records(behavior, decisions, endings)
        for behavior, actions in decide(self._client, step).items():
            env.set_actions(names[behavior], self._action_tuple(*actions))
        self._send_settings()
        self.reset(env) if self._settings.asks_for_reset else env.step()
        stats = self._channels[STATS].get_and_clear_received_messages()
        self._settings.receive((STATS, bytes(payload)) for payload in stats)

    def _send_settings(self) -> None:
        for channel, payload in self._settings.outgoing():
            self._channels[channel].send_raw_data(payload)

    def _declare(self, name: str, spec: Any) -> Behavior:
        sensors = [
            Sensor.describe(
                index,
                sensor.name,
                sensor.shape,
                sides=[int(side) for side in sensor.dimension_property],
                uint8=not self._float_images,
                channels_first=sensor.shape[0] <= sensor.shape[-1],
            )
            for index, sensor in enumerate(spec.observation_specs)
            if all(sensor.shape)
        ]
        actions = ActionSpec(spec.action_spec.continuous_size, tuple(spec.action_spec.discrete_branches))
        self._behaviors[name] = Behavior(self._client, name, sensors, actions)
        return self._behaviors[name]


def _read_records(behavior: Behavior, decisions: Any, endings: Any) -> Records:
    present = [steps for steps in (endings, decisions) if len(steps)]

    def joined(field: str) -> Array:
        return np.concatenate([getattr(steps, field) for steps in present])

    return Records(
        endings=len(endings),
        agents=joined("agent_id"),
        interrupted=endings.interrupted,
        rewards=joined("reward"),
        observations=[
            _to_space(behavior, sensor, np.concatenate([steps.obs[sensor.index] for steps in present]))
            for sensor in behavior.sensors
        ],
        forbidden=np.concatenate(decisions.action_mask, axis=1) if decisions.action_mask else None,
        groups=joined("group_id"),
        group_rewards=joined("group_reward"),
    )


def _to_space(behavior: Behavior, sensor: Sensor, column: Array) -> Array:
    if sensor.channels_first:
        column = column.transpose(0, 2, 3, 1)
    if sensor.space.dtype == "float32":
        return column
    if not (inside := (column >= 0) & (column <= 1)).all():
        raise SidelineError(
            f"Behavior {behavior.name!r}: {sensor} has {column[~inside][0]}, but expected an image from 0 "
            "to 1. For other values, pass float_images=True."
        )
    return np.rint(column * 255).astype(np.uint8)
