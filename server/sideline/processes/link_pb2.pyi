from sideline_client.protocol import sideline_pb2 as _sideline_pb2
from google.protobuf.internal import containers as _containers
from google.protobuf import descriptor as _descriptor
from google.protobuf import message as _message
from collections.abc import Mapping as _Mapping
from typing import ClassVar as _ClassVar, Optional as _Optional, Union as _Union

DESCRIPTOR: _descriptor.FileDescriptor

class Envelope(_message.Message):
    __slots__ = ("enroll", "experience", "departure", "lost", "turn", "publication", "briefed", "allowance", "eviction", "matchup", "surplus", "launch", "resume", "learner", "stop", "course", "ready", "failure", "note", "status", "metrics", "findings", "report", "which_policy", "whole_status", "where_to_save", "command", "answer", "question")
    ENROLL_FIELD_NUMBER: _ClassVar[int]
    EXPERIENCE_FIELD_NUMBER: _ClassVar[int]
    DEPARTURE_FIELD_NUMBER: _ClassVar[int]
    LOST_FIELD_NUMBER: _ClassVar[int]
    TURN_FIELD_NUMBER: _ClassVar[int]
    PUBLICATION_FIELD_NUMBER: _ClassVar[int]
    BRIEFED_FIELD_NUMBER: _ClassVar[int]
    ALLOWANCE_FIELD_NUMBER: _ClassVar[int]
    EVICTION_FIELD_NUMBER: _ClassVar[int]
    MATCHUP_FIELD_NUMBER: _ClassVar[int]
    SURPLUS_FIELD_NUMBER: _ClassVar[int]
    LAUNCH_FIELD_NUMBER: _ClassVar[int]
    RESUME_FIELD_NUMBER: _ClassVar[int]
    LEARNER_FIELD_NUMBER: _ClassVar[int]
    STOP_FIELD_NUMBER: _ClassVar[int]
    COURSE_FIELD_NUMBER: _ClassVar[int]
    READY_FIELD_NUMBER: _ClassVar[int]
    FAILURE_FIELD_NUMBER: _ClassVar[int]
    NOTE_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    METRICS_FIELD_NUMBER: _ClassVar[int]
    FINDINGS_FIELD_NUMBER: _ClassVar[int]
    REPORT_FIELD_NUMBER: _ClassVar[int]
    WHICH_POLICY_FIELD_NUMBER: _ClassVar[int]
    WHOLE_STATUS_FIELD_NUMBER: _ClassVar[int]
    WHERE_TO_SAVE_FIELD_NUMBER: _ClassVar[int]
    COMMAND_FIELD_NUMBER: _ClassVar[int]
    ANSWER_FIELD_NUMBER: _ClassVar[int]
    QUESTION_FIELD_NUMBER: _ClassVar[int]
    enroll: Enroll
    experience: Experience
    departure: Departure
    lost: Drops
    turn: Empty
    publication: Publication
    briefed: Empty
    allowance: Allowance
    eviction: Eviction
    matchup: Matchup
    surplus: Drops
    launch: Launch
    resume: Resume
    learner: LearnerAddress
    stop: Stop
    course: Course
    ready: Ready
    failure: str
    note: Note
    status: _sideline_pb2.Status
    metrics: str
    findings: str
    report: _sideline_pb2.Report
    which_policy: _sideline_pb2.Declare
    whole_status: Empty
    where_to_save: Empty
    command: _sideline_pb2.CommandRequest
    answer: Answer
    question: int
    def __init__(self, enroll: _Optional[_Union[Enroll, _Mapping]] = ..., experience: _Optional[_Union[Experience, _Mapping]] = ..., departure: _Optional[_Union[Departure, _Mapping]] = ..., lost: _Optional[_Union[Drops, _Mapping]] = ..., turn: _Optional[_Union[Empty, _Mapping]] = ..., publication: _Optional[_Union[Publication, _Mapping]] = ..., briefed: _Optional[_Union[Empty, _Mapping]] = ..., allowance: _Optional[_Union[Allowance, _Mapping]] = ..., eviction: _Optional[_Union[Eviction, _Mapping]] = ..., matchup: _Optional[_Union[Matchup, _Mapping]] = ..., surplus: _Optional[_Union[Drops, _Mapping]] = ..., launch: _Optional[_Union[Launch, _Mapping]] = ..., resume: _Optional[_Union[Resume, _Mapping]] = ..., learner: _Optional[_Union[LearnerAddress, _Mapping]] = ..., stop: _Optional[_Union[Stop, _Mapping]] = ..., course: _Optional[_Union[Course, _Mapping]] = ..., ready: _Optional[_Union[Ready, _Mapping]] = ..., failure: _Optional[str] = ..., note: _Optional[_Union[Note, _Mapping]] = ..., status: _Optional[_Union[_sideline_pb2.Status, _Mapping]] = ..., metrics: _Optional[str] = ..., findings: _Optional[str] = ..., report: _Optional[_Union[_sideline_pb2.Report, _Mapping]] = ..., which_policy: _Optional[_Union[_sideline_pb2.Declare, _Mapping]] = ..., whole_status: _Optional[_Union[Empty, _Mapping]] = ..., where_to_save: _Optional[_Union[Empty, _Mapping]] = ..., command: _Optional[_Union[_sideline_pb2.CommandRequest, _Mapping]] = ..., answer: _Optional[_Union[Answer, _Mapping]] = ..., question: _Optional[int] = ...) -> None: ...

class Answer(_message.Message):
    __slots__ = ("refusal", "over_limit", "text", "status")
    REFUSAL_FIELD_NUMBER: _ClassVar[int]
    OVER_LIMIT_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    STATUS_FIELD_NUMBER: _ClassVar[int]
    refusal: str
    over_limit: bool
    text: str
    status: _sideline_pb2.Status
    def __init__(self, refusal: _Optional[str] = ..., over_limit: _Optional[bool] = ..., text: _Optional[str] = ..., status: _Optional[_Union[_sideline_pb2.Status, _Mapping]] = ...) -> None: ...

class Launch(_message.Message):
    __slots__ = ("config", "secret", "own_policy")
    CONFIG_FIELD_NUMBER: _ClassVar[int]
    SECRET_FIELD_NUMBER: _ClassVar[int]
    OWN_POLICY_FIELD_NUMBER: _ClassVar[int]
    config: str
    secret: bytes
    own_policy: str
    def __init__(self, config: _Optional[str] = ..., secret: _Optional[bytes] = ..., own_policy: _Optional[str] = ...) -> None: ...

class Ready(_message.Message):
    __slots__ = ("address", "http_address")
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    HTTP_ADDRESS_FIELD_NUMBER: _ClassVar[int]
    address: str
    http_address: str
    def __init__(self, address: _Optional[str] = ..., http_address: _Optional[str] = ...) -> None: ...

class LearnerAddress(_message.Message):
    __slots__ = ("own_policy", "address")
    OWN_POLICY_FIELD_NUMBER: _ClassVar[int]
    ADDRESS_FIELD_NUMBER: _ClassVar[int]
    own_policy: str
    address: str
    def __init__(self, own_policy: _Optional[str] = ..., address: _Optional[str] = ...) -> None: ...

class Eviction(_message.Message):
    __slots__ = ("game_id", "reason")
    GAME_ID_FIELD_NUMBER: _ClassVar[int]
    REASON_FIELD_NUMBER: _ClassVar[int]
    game_id: str
    reason: str
    def __init__(self, game_id: _Optional[str] = ..., reason: _Optional[str] = ...) -> None: ...

class Note(_message.Message):
    __slots__ = ("level", "text")
    LEVEL_FIELD_NUMBER: _ClassVar[int]
    TEXT_FIELD_NUMBER: _ClassVar[int]
    level: int
    text: str
    def __init__(self, level: _Optional[int] = ..., text: _Optional[str] = ...) -> None: ...

class Resume(_message.Message):
    __slots__ = ("run_dir",)
    RUN_DIR_FIELD_NUMBER: _ClassVar[int]
    run_dir: str
    def __init__(self, run_dir: _Optional[str] = ...) -> None: ...

class Course(_message.Message):
    __slots__ = ("paused", "parameters", "learning_rates")
    class ParametersEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    class LearningRatesEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: float
        def __init__(self, key: _Optional[str] = ..., value: _Optional[float] = ...) -> None: ...
    PAUSED_FIELD_NUMBER: _ClassVar[int]
    PARAMETERS_FIELD_NUMBER: _ClassVar[int]
    LEARNING_RATES_FIELD_NUMBER: _ClassVar[int]
    paused: bool
    parameters: _containers.ScalarMap[str, float]
    learning_rates: _containers.ScalarMap[str, float]
    def __init__(self, paused: _Optional[bool] = ..., parameters: _Optional[_Mapping[str, float]] = ..., learning_rates: _Optional[_Mapping[str, float]] = ...) -> None: ...

class Empty(_message.Message):
    __slots__ = ()
    def __init__(self) -> None: ...

class Stop(_message.Message):
    __slots__ = ("finished",)
    FINISHED_FIELD_NUMBER: _ClassVar[int]
    finished: str
    def __init__(self, finished: _Optional[str] = ...) -> None: ...

class Enroll(_message.Message):
    __slots__ = ("policy", "declare", "existing_only")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    DECLARE_FIELD_NUMBER: _ClassVar[int]
    EXISTING_ONLY_FIELD_NUMBER: _ClassVar[int]
    policy: str
    declare: _sideline_pb2.Declare
    existing_only: bool
    def __init__(self, policy: _Optional[str] = ..., declare: _Optional[_Union[_sideline_pb2.Declare, _Mapping]] = ..., existing_only: _Optional[bool] = ...) -> None: ...

class Experience(_message.Message):
    __slots__ = ("policy", "game_id", "block", "last_sequence", "steps_relayed", "paced", "team")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    GAME_ID_FIELD_NUMBER: _ClassVar[int]
    BLOCK_FIELD_NUMBER: _ClassVar[int]
    LAST_SEQUENCE_FIELD_NUMBER: _ClassVar[int]
    STEPS_RELAYED_FIELD_NUMBER: _ClassVar[int]
    PACED_FIELD_NUMBER: _ClassVar[int]
    TEAM_FIELD_NUMBER: _ClassVar[int]
    policy: str
    game_id: str
    block: _sideline_pb2.Block
    last_sequence: int
    steps_relayed: int
    paced: bool
    team: int
    def __init__(self, policy: _Optional[str] = ..., game_id: _Optional[str] = ..., block: _Optional[_Union[_sideline_pb2.Block, _Mapping]] = ..., last_sequence: _Optional[int] = ..., steps_relayed: _Optional[int] = ..., paced: _Optional[bool] = ..., team: _Optional[int] = ...) -> None: ...

class Departure(_message.Message):
    __slots__ = ("game_id", "for_good")
    GAME_ID_FIELD_NUMBER: _ClassVar[int]
    FOR_GOOD_FIELD_NUMBER: _ClassVar[int]
    game_id: str
    for_good: bool
    def __init__(self, game_id: _Optional[str] = ..., for_good: _Optional[bool] = ...) -> None: ...

class Publication(_message.Message):
    __slots__ = ("policy", "version", "graph", "weights", "spaces", "logged_state_size", "lessons", "blind")
    class LessonsEntry(_message.Message):
        __slots__ = ("key", "value")
        KEY_FIELD_NUMBER: _ClassVar[int]
        VALUE_FIELD_NUMBER: _ClassVar[int]
        key: str
        value: int
        def __init__(self, key: _Optional[str] = ..., value: _Optional[int] = ...) -> None: ...
    POLICY_FIELD_NUMBER: _ClassVar[int]
    VERSION_FIELD_NUMBER: _ClassVar[int]
    GRAPH_FIELD_NUMBER: _ClassVar[int]
    WEIGHTS_FIELD_NUMBER: _ClassVar[int]
    SPACES_FIELD_NUMBER: _ClassVar[int]
    LOGGED_STATE_SIZE_FIELD_NUMBER: _ClassVar[int]
    LESSONS_FIELD_NUMBER: _ClassVar[int]
    BLIND_FIELD_NUMBER: _ClassVar[int]
    policy: str
    version: int
    graph: bytes
    weights: bytes
    spaces: _sideline_pb2.Spaces
    logged_state_size: int
    lessons: _containers.ScalarMap[str, int]
    blind: bool
    def __init__(self, policy: _Optional[str] = ..., version: _Optional[int] = ..., graph: _Optional[bytes] = ..., weights: _Optional[bytes] = ..., spaces: _Optional[_Union[_sideline_pb2.Spaces, _Mapping]] = ..., logged_state_size: _Optional[int] = ..., lessons: _Optional[_Mapping[str, int]] = ..., blind: _Optional[bool] = ...) -> None: ...

class Matchup(_message.Message):
    __slots__ = ("policy", "learning_team", "opponent")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    LEARNING_TEAM_FIELD_NUMBER: _ClassVar[int]
    OPPONENT_FIELD_NUMBER: _ClassVar[int]
    policy: str
    learning_team: int
    opponent: Publication
    def __init__(self, policy: _Optional[str] = ..., learning_team: _Optional[int] = ..., opponent: _Optional[_Union[Publication, _Mapping]] = ...) -> None: ...

class Drops(_message.Message):
    __slots__ = ("policy", "steps")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    STEPS_FIELD_NUMBER: _ClassVar[int]
    policy: str
    steps: int
    def __init__(self, policy: _Optional[str] = ..., steps: _Optional[int] = ...) -> None: ...

class Allowance(_message.Message):
    __slots__ = ("policy", "until")
    POLICY_FIELD_NUMBER: _ClassVar[int]
    UNTIL_FIELD_NUMBER: _ClassVar[int]
    policy: str
    until: int
    def __init__(self, policy: _Optional[str] = ..., until: _Optional[int] = ...) -> None: ...
