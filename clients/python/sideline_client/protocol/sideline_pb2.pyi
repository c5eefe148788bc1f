from google.protobuf.internal import containers as _containers
from google.protobuf.internal import enum_type_wrapper as _enum_type_wrapper
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Iterable as _Iterable, Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class InferenceMode(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    INFERENCE_MODE_REMOTE: _ClassVar[InferenceMode]
    INFERENCE_MODE_LOCAL: _ClassVar[InferenceMode]

class RowStatus(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    ROW_STATUS_RUNNING: _ClassVar[RowStatus]
    ROW_STATUS_FIRST: _ClassVar[RowStatus]
    ROW_STATUS_TERMINATED: _ClassVar[RowStatus]
    ROW_STATUS_TRUNCATED: _ClassVar[RowStatus]
    ROW_STATUS_TRUNCATED_UNSEEN: _ClassVar[RowStatus]

class Purpose(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    PURPOSE_TRAIN: _ClassVar[Purpose]
    PURPOSE_EVALUATE: _ClassVar[Purpose]
    PURPOSE_EXPLORE: _ClassVar[Purpose]

class Chooser(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
    __slots__ = ()
    CHOOSER_POLICY: _ClassVar[Chooser]
    CHOOSER_SNAPSHOT: _ClassVar[Chooser]
    CHOOSER_OUTSIDE: _ClassVar[Chooser]
INFERENCE_MODE_REMOTE: InferenceMode
INFERENCE_MODE_LOCAL: InferenceMode
ROW_STATUS_RUNNING: RowStatus
ROW_STATUS_FIRST: RowStatus
ROW_STATUS_TERMINATED: RowStatus
ROW_STATUS_TRUNCATED: RowStatus
ROW_STATUS_TRUNCATED_UNSEEN: RowStatus
PURPOSE_TRAIN: Purpose
PURPOSE_EVALUATE: Purpose
PURPOSE_EXPLORE: Purpose
CHOOSER_POLICY: Chooser
CHOOSER_SNAPSHOT: Chooser
CHOOSER_OUTSIDE: Chooser

class GameMessage(_message.Message):
    __slots__ = ("hello", "declare", "tick", "report", "goodbye", "waited_microseconds")
    HELLO_FIELD_NUMBER: _ClassVar[int]
    DECLARE_FIELD_NUMBER: _ClassVar[int]
    TICK_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    GOODBYE_FIELD_NUMBER: _ClassVar[int]
    WAITED_MICROSECONDS_FIELD_NUMBER: _ClassVar[int]
    hello: Hello
    declare: Declare
    tick: Tick
    report: Report
    goodbye: Goodbye
    waited_microseconds: int
    def __init__(self, hello: _Optional[_Union[Hello, _Mapping]] = ..., declare: _Optional[_Union[Declare, _Mapping]] = ..., tick: _Optional[_Union[Tick, _Mapping]] = ..., report: _Optional[_Union[Report, _Mapping]] = ..., goodbye: _Optional[_Union[Goodbye, _Mapping]] = ..., waited_microseconds: _Optional[int] = ...) -> None: ...

class ServerMessage(_message.Message):
    __slots__ = ("welcome", "assignment", "actions", "credit", "settings", "finished", "warning", "ending", "heartbeat_seconds", "receipt")
    WELCOME_FIELD_NUMBER: _ClassVar[int]
    ASSIGNMENT_FIELD_NUMBER: _ClassVar[int]
    ACTIONS_FIELD_NUMBER: _ClassVar[int]
    CREDIT_FIELD_NUMBER: _ClassVar[int]
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    WARNING_FIELD_NUMBER: _ClassVar[int]
    ENDING_FIELD_NUMBER: _ClassVar[int]
    HEARTBEAT_SECONDS_FIELD_NUMBER: _ClassVar[int]
    RECEIPT_FIELD_NUMBER: _ClassVar[int]
    welcome: Welcome
    assignment: Assignment
    actions: Actions
    credit: Credit
    settings: Settings
    finished: Finished
    warning: str
    ending: Ending
    heartbeat_seconds: float
    receipt: int
    def __init__(self, welcome: _Optional[_Union[Welcome, _Mapping]] = ..., assignment: _Optional[_Union[Assignment, _Mapping]] = ..., actions: _Optional[_Union[Actions, _Mapping]] = ..., credit: _Optional[_Union[Credit, _Mapping]] = ..., settings: _Optional[_Union[Settings, _Mapping]] = ..., finished: _Optional[_Union[Finished, _Mapping]] = ..., warning: _Optional[str] = ..., ending: _Optional[_Union[Ending, _Mapping]] = ..., heartbeat_seconds: _Optional[float] = ..., receipt: _Optional[int] = ...) -> None: ...

class Hello(_message.Message):
    __slots__ = ("game_id", "name", "inference_mode", "realtime", "repeatable", "plain_actors")
    GAME_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_MODE_FIELD_NUMBER: _ClassVar[int]
    REALTIME_FIELD_NUMBER: _ClassVar[int]
    REPEATABLE_FIELD_NUMBER: _ClassVar[int]
    PLAIN_ACTORS_FIELD_NUMBER: _ClassVar[int]
    game_id: str
    name: str
    inference_mode: InferenceMode
    realtime: bool
    repeatable: bool
    plain_actors: bool
    def __init__(self, game_id: _Optional[str] = ..., name: _Optional[str] = ..., inference_mode: _Optional[_Union[InferenceMode, str]] = ..., realtime: _Optional[bool] = ..., repeatable: _Optional[bool] = ..., plain_actors: _Optional[bool] = ...) -> None: ...

class Goodbye(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Welcome(_message.Message):
    __slots__ = ("settings", "max_message_bytes", "orphan_ticks", "backlog_bytes")
    SETTINGS_FIELD_NUMBER: _ClassVar[int]
    MAX_MESSAGE_BYTES_FIELD_NUMBER: _ClassVar[int]
    ORPHAN_TICKS_FIELD_NUMBER: _ClassVar[int]
    BACKLOG_BYTES_FIELD_NUMBER: _ClassVar[int]
    settings: Settings
    max_message_bytes: int
    orphan_ticks: int
    backlog_bytes: int
    def __init__(self, settings: _Optional[_Union[Settings, _Mapping]] = ..., max_message_bytes: _Optional[int] = ..., orphan_ticks: _Optional[int] = ..., backlog_bytes: _Optional[int] = ...) -> None: ...

class Settings(_message.Message):
    __slots__ = ("parameters", "engine", "samplers", "resets")
    class ParametersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class EngineEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class SamplersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: Sampler
        def __init__(self, key: _Optional[str] = ..., value: _Optional[_Union[Sampler, _Mapping]] = ...) -> None: ...
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    SAMPLERS_FIELD_NUMBER: _ClassVar[int]
    RESETS_FIELD_NUMBER: _ClassVar[int]
    parameters: _containers.ScalarMap[str, float]
    engine: _containers.ScalarMap[str, float]
    samplers: _containers.MessageMap[str, Sampler]
    resets: int
    def __init__(self, parameters: _Optional[_Mapping[str, float]] = ..., engine: _Optional[_Mapping[str, float]] = ..., samplers: _Optional[_Mapping[str, Sampler]] = ..., resets: _Optional[int] = ...) -> None: ...

class Sampler(_message.Message):
    __slots__ = ("ranges", "mean", "deviation")
    RANGES_FIELD_NUMBER: _ClassVar[int]
    MEAN_FIELD_NUMBER: _ClassVar[int]
    DEVIATION_FIELD_NUMBER: _ClassVar[int]
    ranges: _containers.RepeatedScalarFieldContainer[float]
    mean: float
    deviation: float
    def __init__(self, ranges: _Optional[_Iterable[float]] = ..., mean: _Optional[float] = ..., deviation: _Optional[float] = ...) -> None: ...

class Finished(_message.Message):
    __slots__ = ("reason",)
    REASON_FIELD_NUMBER: _ClassVar[int]
    reason: str
    def __init__(self, reason: _Optional[str] = ...) -> None: ...

class Ending(_message.Message):
    __slots__ = ("code", "text")
    CODE_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    code: str
    text: str
    def __init__(self, code: _Optional[str] = ..., text: _Optional[str] = ...) -> None: ...

class Declare(_message.Message):
    __slots__ = ("squad", "behavior", "team", "spaces", "engine", "sensor_names")
    SQUAD_FIELD_NUMBER: _ClassVar[int]
    BEHAVIOR_FIELD_NUMBER: _ClassVar[int]
    TEAM_FIELD_NUMBER: _ClassVar[int]
    SPACES_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    SENSOR_NAMES_FIELD_NUMBER: _ClassVar[int]
    squad: int
    behavior: str
    team: int
    spaces: Spaces
    engine: str
    sensor_names: _containers.RepeatedScalarFieldContainer[str]
    def __init__(self, squad: _Optional[int] = ..., behavior: _Optional[str] = ..., team: _Optional[int] = ..., spaces: _Optional[_Union[Spaces, _Mapping]] = ..., engine: _Optional[str] = ..., sensor_names: _Optional[_Iterable[str]] = ...) -> None: ...

class Spaces(_message.Message):
    __slots__ = ("observation", "action")
    OBSERVATION_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    observation: Space
    action: Space
    def __init__(self, observation: _Optional[_Union[Space, _Mapping]] = ..., action: _Optional[_Union[Space, _Mapping]] = ...) -> None: ...

class Space(_message.Message):
    __slots__ = ("kind", "name", "shape", "parts", "sizes", "starts", "dtype", "layout", "low", "high", "spread")
    class Kind(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        BOX: _ClassVar[Space.Kind]
        DISCRETE: _ClassVar[Space.Kind]
        MULTI_DISCRETE: _ClassVar[Space.Kind]
        MULTI_BINARY: _ClassVar[Space.Kind]
        DICT: _ClassVar[Space.Kind]
        TUPLE: _ClassVar[Space.Kind]
    BOX: Space.Kind
    DISCRETE: Space.Kind
    MULTI_DISCRETE: Space.Kind
    MULTI_BINARY: Space.Kind
    DICT: Space.Kind
    TUPLE: Space.Kind
    class Dtype(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        FLOAT32: _ClassVar[Space.Dtype]
        UINT8: _ClassVar[Space.Dtype]
    FLOAT32: Space.Dtype
    UINT8: Space.Dtype
    class Layout(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        FLAT: _ClassVar[Space.Layout]
        IMAGE_HWC: _ClassVar[Space.Layout]
        IMAGE_CHW: _ClassVar[Space.Layout]
        ENTITIES: _ClassVar[Space.Layout]
    FLAT: Space.Layout
    IMAGE_HWC: Space.Layout
    IMAGE_CHW: Space.Layout
    ENTITIES: Space.Layout
    KIND_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    SHAPE_FIELD_NUMBER: _ClassVar[int]
    PARTS_FIELD_NUMBER: _ClassVar[int]
    SIZES_FIELD_NUMBER: _ClassVar[int]
    STARTS_FIELD_NUMBER: _ClassVar[int]
    DTYPE_FIELD_NUMBER: _ClassVar[int]
    LAYOUT_FIELD_NUMBER: _ClassVar[int]
    LOW_FIELD_NUMBER: _ClassVar[int]
    HIGH_FIELD_NUMBER: _ClassVar[int]
    SPREAD_FIELD_NUMBER: _ClassVar[int]
    kind: Space.Kind
    name: str
    shape: _containers.RepeatedScalarFieldContainer[int]
    parts: _containers.RepeatedCompositeFieldContainer[Space]
    sizes: _containers.RepeatedScalarFieldContainer[int]
    starts: _containers.RepeatedScalarFieldContainer[int]
    dtype: Space.Dtype
    layout: Space.Layout
    low: _containers.RepeatedScalarFieldContainer[float]
    high: _containers.RepeatedScalarFieldContainer[float]
    spread: float
    def __init__(self, kind: _Optional[_Union[Space.Kind, str]] = ..., name: _Optional[str] = ..., shape: _Optional[_Iterable[int]] = ..., parts: _Optional[_Iterable[_Union[Space, _Mapping]]] = ..., sizes: _Optional[_Iterable[int]] = ..., starts: _Optional[_Iterable[int]] = ..., dtype: _Optional[_Union[Space.Dtype, str]] = ..., layout: _Optional[_Union[Space.Layout, str]] = ..., low: _Optional[_Iterable[float]] = ..., high: _Optional[_Iterable[float]] = ..., spread: _Optional[float] = ...) -> None: ...

class Assignment(_message.Message):
    __slots__ = ("squad", "policy", "version", "snapshot", "plain_graph", "plain_block")
    SQUAD_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOT_FIELD_NUMBER: _ClassVar[int]
    PLAIN_GRAPH_FIELD_NUMBER: _ClassVar[int]
    PLAIN_BLOCK_FIELD_NUMBER: _ClassVar[int]
    squad: int
    policy: str
    version: int
    snapshot: bool
    plain_graph: bytes
    plain_block: bytes
    def __init__(self, squad: _Optional[int] = ..., policy: _Optional[str] = ..., version: _Optional[int] = ..., snapshot: _Optional[bool] = ..., plain_graph: _Optional[bytes] = ..., plain_block: _Optional[bytes] = ...) -> None: ...

class Tick(_message.Message):
    __slots__ = ("blocks", "waiting_squad")
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    WAITING_SQUAD_FIELD_NUMBER: _ClassVar[int]
    blocks: _containers.RepeatedCompositeFieldContainer[Block]
    waiting_squad: int
    def __init__(self, blocks: _Optional[_Iterable[_Union[Block, _Mapping]]] = ..., waiting_squad: _Optional[int] = ...) -> None: ...

class Block(_message.Message):
    __slots__ = ("squad", "sequence", "agent", "status", "reward", "observations", "mask", "purpose", "tick", "group", "group_reward", "chooser", "action", "logp", "version", "has_state", "state", "steps_played", "steps_dropped")
    SQUAD_FIELD_NUMBER: _ClassVar[int]
    SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    AGENT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    REWARD_FIELD_NUMBER: _ClassVar[int]
    OBSERVATIONS_FIELD_NUMBER: _ClassVar[int]
    MASK_FIELD_NUMBER: _ClassVar[int]
    PURPOSE_FIELD_NUMBER: _ClassVar[int]
    TICK_FIELD_NUMBER: _ClassVar[int]
    GROUP_FIELD_NUMBER: _ClassVar[int]
    GROUP_REWARD_FIELD_NUMBER: _ClassVar[int]
    CHOOSER_FIELD_NUMBER: _ClassVar[int]
    ACTION_FIELD_NUMBER: _ClassVar[int]
    LOGP_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    HAS_STATE_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    STEPS_PLAYED_FIELD_NUMBER: _ClassVar[int]
    STEPS_DROPPED_FIELD_NUMBER: _ClassVar[int]
    squad: int
    sequence: int
    agent: bytes
    status: bytes
    reward: bytes
    observations: _containers.RepeatedScalarFieldContainer[bytes]
    mask: bytes
    purpose: bytes
    tick: bytes
    group: bytes
    group_reward: bytes
    chooser: bytes
    action: bytes
    logp: bytes
    version: bytes
    has_state: bytes
    state: bytes
    steps_played: int
    steps_dropped: int
    def __init__(self, squad: _Optional[int] = ..., sequence: _Optional[int] = ..., agent: _Optional[bytes] = ..., status: _Optional[bytes] = ..., reward: _Optional[bytes] = ..., observations: _Optional[_Iterable[bytes]] = ..., mask: _Optional[bytes] = ..., purpose: _Optional[bytes] = ..., tick: _Optional[bytes] = ..., group: _Optional[bytes] = ..., group_reward: _Optional[bytes] = ..., chooser: _Optional[bytes] = ..., action: _Optional[bytes] = ..., logp: _Optional[bytes] = ..., version: _Optional[bytes] = ..., has_state: _Optional[bytes] = ..., state: _Optional[bytes] = ..., steps_played: _Optional[int] = ..., steps_dropped: _Optional[int] = ...) -> None: ...

class Actions(_message.Message):
    __slots__ = ("blocks",)
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    blocks: _containers.RepeatedScalarFieldContainer[bytes]
    def __init__(self, blocks: _Optional[_Iterable[bytes]] = ...) -> None: ...

class Credit(_message.Message):
    __slots__ = ("squad", "until")
    SQUAD_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    squad: int
    until: int
    def __init__(self, squad: _Optional[int] = ..., until: _Optional[int] = ...) -> None: ...

class Report(_message.Message):
    __slots__ = ("stage", "stats")
    STAGE_FIELD_NUMBER: _ClassVar[int]
    STATS_FIELD_NUMBER: _ClassVar[int]
    stage: str
    stats: _containers.RepeatedCompositeFieldContainer[Stat]
    def __init__(self, stage: _Optional[str] = ..., stats: _Optional[_Iterable[_Union[Stat, _Mapping]]] = ...) -> None: ...

class Stat(_message.Message):
    __slots__ = ("name", "value", "summary")
    class Summary(int, metaclass=_enum_type_wrapper.EnumTypeWrapper):
        __slots__ = ()
        MEAN: _ClassVar[Stat.Summary]
        LATEST: _ClassVar[Stat.Summary]
        SUM: _ClassVar[Stat.Summary]
    MEAN: Stat.Summary
    LATEST: Stat.Summary
    SUM: Stat.Summary
    NAME_FIELD_NUMBER: _ClassVar[int]
    VALUE_FIELD_NUMBER: _ClassVar[int]
    SUMMARY_FIELD_NUMBER: _ClassVar[int]
    name: str
    value: float
    summary: Stat.Summary
    def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ..., summary: _Optional[_Union[Stat.Summary, str]] = ...) -> None: ...

class WeightsRequest(_message.Message):
    __slots__ = ("policy", "version", "graph_id")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    GRAPH_ID_FIELD_NUMBER: _ClassVar[int]
    policy: str
    version: int
    graph_id: str
    def __init__(self, policy: _Optional[str] = ..., version: _Optional[int] = ..., graph_id: _Optional[str] = ...) -> None: ...

class WeightsChunk(_message.Message):
    __slots__ = ("version", "graph_id", "graph", "weights")
    VERSION_FIELD_NUMBER: _ClassVar[int]
    GRAPH_ID_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    version: int
    graph_id: str
    graph: bytes
    weights: bytes
    def __init__(self, version: _Optional[int] = ..., graph_id: _Optional[str] = ..., graph: _Optional[bytes] = ..., weights: _Optional[bytes] = ...) -> None: ...

class CommandRequest(_message.Message):
    __slots__ = ("save", "stop", "pause", "go_on", "set_parameter", "set_learning_rate")
    class Save(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Stop(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class Pause(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class GoOn(_message.Message):
        __slots__ = ()
        def __init__(self) -> None: ...
    class SetParameter(_message.Message):
        __slots__ = ("name", "value")
        NAME_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        name: str
        value: float
        def __init__(self, name: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class SetLearningRate(_message.Message):
        __slots__ = ("policy", "value")
        POLICY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        policy: str
        value: float
        def __init__(self, policy: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    SAVE_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    PAUSE_FIELD_NUMBER: _ClassVar[int]
    GO_ON_FIELD_NUMBER: _ClassVar[int]
    SET_PARAMETER_FIELD_NUMBER: _ClassVar[int]
    SET_LEARNING_RATE_FIELD_NUMBER: _ClassVar[int]
    save: CommandRequest.Save
    stop: CommandRequest.Stop
    pause: CommandRequest.Pause
    go_on: CommandRequest.GoOn
    set_parameter: CommandRequest.SetParameter
    set_learning_rate: CommandRequest.SetLearningRate
    def __init__(self, save: _Optional[_Union[CommandRequest.Save, _Mapping]] = ..., stop: _Optional[_Union[CommandRequest.Stop, _Mapping]] = ..., pause: _Optional[_Union[CommandRequest.Pause, _Mapping]] = ..., go_on: _Optional[_Union[CommandRequest.GoOn, _Mapping]] = ..., set_parameter: _Optional[_Union[CommandRequest.SetParameter, _Mapping]] = ..., set_learning_rate: _Optional[_Union[CommandRequest.SetLearningRate, _Mapping]] = ...) -> None: ...

class CommandReply(_message.Message):
    __slots__ = ("text",)
    TEXT_FIELD_NUMBER: _ClassVar[int]
    text: str
    def __init__(self, text: _Optional[str] = ...) -> None: ...

class StatusRequest(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Status(_message.Message):
    __slots__ = ("run", "waiting_for", "policies", "games", "restarts", "gateways", "paused", "folder", "findings")
    RUN_FIELD_NUMBER: _ClassVar[int]
    WAITING_FOR_FIELD_NUMBER: _ClassVar[int]
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    GAMES_FIELD_NUMBER: _ClassVar[int]
    RESTARTS_FIELD_NUMBER: _ClassVar[int]
    GATEWAYS_FIELD_NUMBER: _ClassVar[int]
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    FOLDER_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    run: str
    waiting_for: str
    policies: _containers.RepeatedCompositeFieldContainer[PolicyStatus]
    games: _containers.RepeatedCompositeFieldContainer[GameStatus]
    restarts: int
    gateways: _containers.RepeatedCompositeFieldContainer[GatewayStatus]
    paused: bool
    folder: str
    findings: _containers.RepeatedCompositeFieldContainer[Finding]
    def __init__(self, run: _Optional[str] = ..., waiting_for: _Optional[str] = ..., policies: _Optional[_Iterable[_Union[PolicyStatus, _Mapping]]] = ..., games: _Optional[_Iterable[_Union[GameStatus, _Mapping]]] = ..., restarts: _Optional[int] = ..., gateways: _Optional[_Iterable[_Union[GatewayStatus, _Mapping]]] = ..., paused: _Optional[bool] = ..., folder: _Optional[str] = ..., findings: _Optional[_Iterable[_Union[Finding, _Mapping]]] = ...) -> None: ...

class Finding(_message.Message):
    __slots__ = ("code", "level", "policy", "message")
    CODE_FIELD_NUMBER: _ClassVar[int]
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    POLICY_FIELD_NUMBER: _ClassVar[int]
    MESSAGE_FIELD_NUMBER: _ClassVar[int]
    code: str
    level: str
    policy: str
    message: str
    def __init__(self, code: _Optional[str] = ..., level: _Optional[str] = ..., policy: _Optional[str] = ..., message: _Optional[str] = ...) -> None: ...

class GatewayStatus(_message.Message):
    __slots__ = ("address", "blocks", "batches")
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    BLOCKS_FIELD_NUMBER: _ClassVar[int]
    BATCHES_FIELD_NUMBER: _ClassVar[int]
    address: str
    blocks: int
    batches: int
    def __init__(self, address: _Optional[str] = ..., blocks: _Optional[int] = ..., batches: _Optional[int] = ...) -> None: ...

class PolicyStatus(_message.Message):
    __slots__ = ("policy", "algo", "state", "version", "iteration", "env_steps", "episode_return_mean", "evaluation_return_mean", "lag", "progress", "finished_because", "elo", "snapshots", "bottleneck", "rows", "episodes", "episodes_open", "episodes_cut")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    ALGO_FIELD_NUMBER: _ClassVar[int]
    STATE_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    ITERATION_FIELD_NUMBER: _ClassVar[int]
    ENV_STEPS_FIELD_NUMBER: _ClassVar[int]
    EPISODE_RETURN_MEAN_FIELD_NUMBER: _ClassVar[int]
    EVALUATION_RETURN_MEAN_FIELD_NUMBER: _ClassVar[int]
    LAG_FIELD_NUMBER: _ClassVar[int]
    PROGRESS_FIELD_NUMBER: _ClassVar[int]
    FINISHED_BECAUSE_FIELD_NUMBER: _ClassVar[int]
    ELO_FIELD_NUMBER: _ClassVar[int]
    SNAPSHOTS_FIELD_NUMBER: _ClassVar[int]
    BOTTLENECK_FIELD_NUMBER: _ClassVar[int]
    ROWS_FIELD_NUMBER: _ClassVar[int]
    EPISODES_FIELD_NUMBER: _ClassVar[int]
    EPISODES_OPEN_FIELD_NUMBER: _ClassVar[int]
    EPISODES_CUT_FIELD_NUMBER: _ClassVar[int]
    policy: str
    algo: str
    state: str
    version: int
    iteration: int
    env_steps: int
    episode_return_mean: float
    evaluation_return_mean: float
    lag: float
    progress: float
    finished_because: str
    elo: float
    snapshots: int
    bottleneck: Bottleneck
    rows: RowCounts
    episodes: int
    episodes_open: int
    episodes_cut: int
    def __init__(self, policy: _Optional[str] = ..., algo: _Optional[str] = ..., state: _Optional[str] = ..., version: _Optional[int] = ..., iteration: _Optional[int] = ..., env_steps: _Optional[int] = ..., episode_return_mean: _Optional[float] = ..., evaluation_return_mean: _Optional[float] = ..., lag: _Optional[float] = ..., progress: _Optional[float] = ..., finished_because: _Optional[str] = ..., elo: _Optional[float] = ..., snapshots: _Optional[int] = ..., bottleneck: _Optional[_Union[Bottleneck, _Mapping]] = ..., rows: _Optional[_Union[RowCounts, _Mapping]] = ..., episodes: _Optional[int] = ..., episodes_open: _Optional[int] = ..., episodes_cut: _Optional[int] = ...) -> None: ...

class Bottleneck(_message.Message):
    __slots__ = ("part", "shares", "advice")
    PART_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    ADVICE_FIELD_NUMBER: _ClassVar[int]
    part: str
    shares: TimeShares
    advice: str
    def __init__(self, part: _Optional[str] = ..., shares: _Optional[_Union[TimeShares, _Mapping]] = ..., advice: _Optional[str] = ...) -> None: ...

class TimeShares(_message.Message):
    __slots__ = ("game", "network", "learner")
    GAME_FIELD_NUMBER: _ClassVar[int]
    NETWORK_FIELD_NUMBER: _ClassVar[int]
    LEARNER_FIELD_NUMBER: _ClassVar[int]
    game: float
    network: float
    learner: float
    def __init__(self, game: _Optional[float] = ..., network: _Optional[float] = ..., learner: _Optional[float] = ...) -> None: ...

class RowCounts(_message.Message):
    __slots__ = ("received", "trained", "queued", "dropped", "not_for_training")
    RECEIVED_FIELD_NUMBER: _ClassVar[int]
    TRAINED_FIELD_NUMBER: _ClassVar[int]
    QUEUED_FIELD_NUMBER: _ClassVar[int]
    DROPPED_FIELD_NUMBER: _ClassVar[int]
    NOT_FOR_TRAINING_FIELD_NUMBER: _ClassVar[int]
    received: int
    trained: int
    queued: int
    dropped: int
    not_for_training: int
    def __init__(self, received: _Optional[int] = ..., trained: _Optional[int] = ..., queued: _Optional[int] = ..., dropped: _Optional[int] = ..., not_for_training: _Optional[int] = ...) -> None: ...

class GameStatus(_message.Message):
    __slots__ = ("game_id", "name", "inference_mode", "realtime", "stage", "policies", "steps", "steps_per_second", "throttled", "shares", "engine")
    GAME_ID_FIELD_NUMBER: _ClassVar[int]
    NAME_FIELD_NUMBER: _ClassVar[int]
    INFERENCE_MODE_FIELD_NUMBER: _ClassVar[int]
    REALTIME_FIELD_NUMBER: _ClassVar[int]
    STAGE_FIELD_NUMBER: _ClassVar[int]
    POLICIES_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    STEPS_PER_SECOND_FIELD_NUMBER: _ClassVar[int]
    THROTTLED_FIELD_NUMBER: _ClassVar[int]
    SHARES_FIELD_NUMBER: _ClassVar[int]
    ENGINE_FIELD_NUMBER: _ClassVar[int]
    game_id: str
    name: str
    inference_mode: str
    realtime: bool
    stage: str
    policies: _containers.RepeatedScalarFieldContainer[str]
    steps: int
    steps_per_second: float
    throttled: bool
    shares: TimeShares
    engine: str
    def __init__(self, game_id: _Optional[str] = ..., name: _Optional[str] = ..., inference_mode: _Optional[str] = ..., realtime: _Optional[bool] = ..., stage: _Optional[str] = ..., policies: _Optional[_Iterable[str]] = ..., steps: _Optional[int] = ..., steps_per_second: _Optional[float] = ..., throttled: _Optional[bool] = ..., shares: _Optional[_Union[TimeShares, _Mapping]] = ..., engine: _Optional[str] = ...) -> None: ...
