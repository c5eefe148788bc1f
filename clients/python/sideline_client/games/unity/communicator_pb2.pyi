from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Envelope(_message.Message):
    __slots__ = ("header", "output", "input")
    class Header(_message.Message):
        __slots__ = ("status",)
        STATUS_FIELD_NUMBER: _ClassVar[int]
        status: int
        def __init__(self, status: _Optional[int] = ...) -> None: ...
    HEADER_FIELD_NUMBER: _ClassVar[int]
    OUTPUT_FIELD_NUMBER: _ClassVar[int]
    INPUT_FIELD_NUMBER: _ClassVar[int]
    header: Envelope.Header
    output: Output
    input: Input
    def __init__(self, header: _Optional[_Union[Envelope.Header, _Mapping]] = ..., output: _Optional[_Union[Output, _Mapping]] = ..., input: _Optional[_Union[Input, _Mapping]] = ...) -> None: ...

class Output(_message.Message):
    __slots__ = ("step", "greeting")
    STEP_FIELD_NUMBER: _ClassVar[int]
    GREETING_FIELD_NUMBER: _ClassVar[int]
    step: GameStep
    greeting: GameGreeting
    def __init__(self, step: _Optional[_Union[GameStep, _Mapping]] = ..., greeting: _Optional[_Union[GameGreeting, _Mapping]] = ...) -> None: ...

class GameGreeting(_message.Message):
    __slots__ = ("communicator_version", "behaviors", "package_version", "capabilities")
    COMMUNICATOR_VERSION_FIELD_NUMBER: _ClassVar[int]
    BEHAVIORS_FIELD_NUMBER: _ClassVar[int]
    PACKAGE_VERSION_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    communicator_version: str
    behaviors: _containers.RepeatedCompositeFieldContainer[Behavior]
    package_version: str
    capabilities: Capabilities
    def __init__(self, communicator_version: _Optional[str] = ..., behaviors: _Optional[_Iterable[_Union[Behavior, _Mapping]]] = ..., package_version: _Optional[str] = ..., capabilities: _Optional[_Union[Capabilities, _Mapping]] = ...) -> None: ...

class Capabilities(_message.Message):
    __slots__ = ("base", "joined_pngs", "channel_maps", "hybrid_actions", "training_analytics", "buffer_sensors", "groups")
    BASE_FIELD_NUMBER: _ClassVar[int]
    JOINED_PNGS_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_MAPS_FIELD_NUMBER: _ClassVar[int]
    HYBRID_ACTIONS_FIELD_NUMBER: _ClassVar[int]
    TRAINING_ANALYTICS_FIELD_NUMBER: _ClassVar[int]
    BUFFER_SENSORS_FIELD_NUMBER: _ClassVar[int]
    GROUPS_FIELD_NUMBER: _ClassVar[int]
    base: bool
    joined_pngs: bool
    channel_maps: bool
    hybrid_actions: bool
    training_analytics: bool
    buffer_sensors: bool
    groups: bool
    def __init__(self, base: _Optional[bool] = ..., joined_pngs: _Optional[bool] = ..., channel_maps: _Optional[bool] = ..., hybrid_actions: _Optional[bool] = ..., training_analytics: _Optional[bool] = ..., buffer_sensors: _Optional[bool] = ..., groups: _Optional[bool] = ...) -> None: ...

class Behavior(_message.Message):
    __slots__ = ("name", "actions", "old_sizes", "old_is_continuous")
    class Actions(_message.Message):
        __slots__ = ("continuous", "branch_count", "branches")
        CONTINUOUS_FIELD_NUMBER: _ClassVar[int]
        BRANCH_COUNT_FIELD_NUMBER: _ClassVar[int]
        BRANCHES_FIELD_NUMBER: _ClassVar[int]
        continuous: int
        branch_count: int
        branches: _containers.RepeatedScalarFieldContainer[int]
        def __init__(self, continuous: _Optional[int] = ..., branch_count: _Optional[int] = ..., branches: _Optional[_Iterable[int]] = ...) -> None: ...
    NAME_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    OLD_SIZES_FIELD_NUMBER: _ClassVar[int]
    OLD_IS_CONTINUOUS_FIELD_NUMBER: _ClassVar[int]
    name: str
    actions: Behavior.Actions
    old_sizes: _containers.RepeatedScalarFieldContainer[int]
    old_is_continuous: bool
    def __init__(self, name: _Optional[str] = ..., actions: _Optional[_Union[Behavior.Actions, _Mapping]] = ..., old_sizes: _Optional[_Iterable[int]] = ..., old_is_continuous: _Optional[bool] = ...) -> None: ...

class GameStep(_message.Message):
    __slots__ = ("behaviors", "side_channels")
    class Records(_message.Message):
        __slots__ = ("records",)
        RECORDS_FIELD_NUMBER: _ClassVar[int]
        records: _containers.RepeatedCompositeFieldContainer[Record]
        def __init__(self, records: _Optional[_Iterable[_Union[Record, _Mapping]]] = ...) -> None: ...
    class BehaviorsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: GameStep.Records
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[GameStep.Records, _Mapping]] = ...) -> None: ...
    BEHAVIORS_FIELD_NUMBER: _ClassVar[int]
    SIDE_CHANNELS_FIELD_NUMBER: _ClassVar[int]
    behaviors: _containers.MessageMap[str, GameStep.Records]
    side_channels: bytes
    def __init__(self, behaviors: _Optional[_Mapping[str, GameStep.Records]] = ..., side_channels: _Optional[bytes] = ...) -> None: ...

class Record(_message.Message):
    __slots__ = ("reward", "done", "interrupted", "agent", "forbidden", "observations", "group", "group_reward")
    REWARD_FIELD_NUMBER: _ClassVar[int]
    DONE_FIELD_NUMBER: _ClassVar[int]
    INTERRUPTED_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    FORBIDDEN_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    GROUP_REWARD_FIELD_NUMBER: _ClassVar[int]
    reward: float
    done: bool
    interrupted: bool
    agent: int
    forbidden: bytes
    observations: _containers.RepeatedCompositeFieldContainer[Observation]
    group: int
    group_reward: float
    def __init__(self, reward: _Optional[float] = ..., done: _Optional[bool] = ..., interrupted: _Optional[bool] = ..., agent: _Optional[int] = ..., forbidden: _Optional[bytes] = ..., observations: _Optional[_Iterable[_Union[Observation, _Mapping]]] = ..., group: _Optional[int] = ..., group_reward: _Optional[float] = ...) -> None: ...

class Observation(_message.Message):
    __slots__ = ("shape", "compression", "pngs", "floats", "channel_map", "sides", "name")
    class Floats(_message.Message):
        __slots__ = ("data",)
        DATA_FIELD_NUMBER: _ClassVar[int]
        data: bytes
        def __init__(self, data: _Optional[bytes] = ...) -> None: ...
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    COMPRESSION_FIELD_NUMBER: _ClassVar[int]
    PNGS_FIELD_NUMBER: _ClassVar[int]
    FLOATS_FIELD_NUMBER: _ClassVar[int]
    CHANNEL_MAP_FIELD_NUMBER: _ClassVar[int]
    SIDES_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    shape: _containers.RepeatedScalarFieldContainer[int]
    compression: int
    pngs: bytes
    floats: Observation.Floats
    channel_map: _containers.RepeatedScalarFieldContainer[int]
    sides: _containers.RepeatedScalarFieldContainer[int]
    name: str
    def __init__(self, shape: _Optional[_Iterable[int]] = ..., compression: _Optional[int] = ..., pngs: _Optional[bytes] = ..., floats: _Optional[_Union[Observation.Floats, _Mapping]] = ..., channel_map: _Optional[_Iterable[int]] = ..., sides: _Optional[_Iterable[int]] = ..., name: _Optional[str] = ...) -> None: ...

class Input(_message.Message):
    __slots__ = ("step", "greeting")
    STEP_FIELD_NUMBER: _ClassVar[int]
    GREETING_FIELD_NUMBER: _ClassVar[int]
    step: TrainerStep
    greeting: TrainerGreeting
    def __init__(self, step: _Optional[_Union[TrainerStep, _Mapping]] = ..., greeting: _Optional[_Union[TrainerGreeting, _Mapping]] = ...) -> None: ...

class TrainerGreeting(_message.Message):
    __slots__ = ("seed", "communicator_version", "package_version", "capabilities", "num_areas")
    SEED_FIELD_NUMBER: _ClassVar[int]
    COMMUNICATOR_VERSION_FIELD_NUMBER: _ClassVar[int]
    PACKAGE_VERSION_FIELD_NUMBER: _ClassVar[int]
    CAPABILITIES_FIELD_NUMBER: _ClassVar[int]
    NUM_AREAS_FIELD_NUMBER: _ClassVar[int]
    seed: int
    communicator_version: str
    package_version: str
    capabilities: Capabilities
    num_areas: int
    def __init__(self, seed: _Optional[int] = ..., communicator_version: _Optional[str] = ..., package_version: _Optional[str] = ..., capabilities: _Optional[_Union[Capabilities, _Mapping]] = ..., num_areas: _Optional[int] = ...) -> None: ...

class TrainerStep(_message.Message):
    __slots__ = ("behaviors", "command", "side_channels")
    class Command(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        STEP: _ClassVar[TrainerStep.Command]
        RESET: _ClassVar[TrainerStep.Command]
        QUIT: _ClassVar[TrainerStep.Command]
    STEP: TrainerStep.Command
    RESET: TrainerStep.Command
    QUIT: TrainerStep.Command
    class Actions(_message.Message):
        __slots__ = ("actions",)
        ACTIONS_FIELD_NUMBER: _ClassVar[int]
        actions: _containers.RepeatedCompositeFieldContainer[Action]
        def __init__(self, actions: _Optional[_Iterable[_Union[Action, _Mapping]]] = ...) -> None: ...
    class BehaviorsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: TrainerStep.Actions
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[TrainerStep.Actions, _Mapping]] = ...) -> None: ...
    BEHAVIORS_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    SIDE_CHANNELS_FIELD_NUMBER: _ClassVar[int]
    behaviors: _containers.MessageMap[str, TrainerStep.Actions]
    command: TrainerStep.Command
    side_channels: bytes
    def __init__(self, behaviors: _Optional[_Mapping[str, TrainerStep.Actions]] = ..., command: _Optional[_Union[TrainerStep.Command, str]] = ..., side_channels: _Optional[bytes] = ...) -> None: ...

class Action(_message.Message):
    __slots__ = ("continuous", "discrete", "old_values")
    CONTINUOUS_FIELD_NUMBER: _ClassVar[int]
    DISCRETE_FIELD_NUMBER: _ClassVar[int]
    OLD_VALUES_FIELD_NUMBER: _ClassVar[int]
    continuous: bytes
    discrete: _containers.RepeatedScalarFieldContainer[int]
    old_values: bytes
    def __init__(self, continuous: _Optional[bytes] = ..., discrete: _Optional[_Iterable[int]] = ..., old_values: _Optional[bytes] = ...) -> None: ...

class DemoHeader(_message.Message):
    __slots__ = ("version", "records")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    RECORDS_FIELD_NUMBER: _ClassVar[int]
    version: int
    records: int
    def __init__(self, version: _Optional[int] = ..., records: _Optional[int] = ...) -> None: ...

class DemoPair(_message.Message):
    __slots__ = ("record", "action")
    RECORD_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    record: Record
    action: Action
    def __init__(self, record: _Optional[_Union[Record, _Mapping]] = ..., action: _Optional[_Union[Action, _Mapping]] = ...) -> None: ...
