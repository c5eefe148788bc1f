extends RefCounted
## The parts of protos/sideline/v1/sideline.proto that the addon uses. That file describes them.

enum Status { RUNNING, FIRST, TERMINATED, TRUNCATED, TRUNCATED_UNSEEN }
enum Chooser { POLICY, SNAPSHOT, OUTSIDE }
enum Kind { BOX = 0, DISCRETE = 1, DICT = 4 }

const UINT8 := 1
const IMAGE_HWC := 1
const LARGEST := 1e12  # of any real number

const INT := TYPE_INT
const DOUBLE := TYPE_FLOAT
const TEXT := TYPE_STRING
const BYTES := TYPE_PACKED_BYTE_ARRAY
const REPEATED := preload("protobuf.gd").REPEATED

const HELLO := {
	"game_id": [1, TEXT],
	"name": [2, TEXT],
	"inference_mode": [3, INT],
	"realtime": [4, INT],
	"plain_actors": [6, INT],
}
const LEAF := {
	"kind": [1, INT],
	"name": [2, TEXT],
	"shape": [3, INT, REPEATED],
	"sizes": [5, INT, REPEATED],
	"dtype": [7, INT],
	"layout": [8, INT],
	"low": [9, DOUBLE, REPEATED],
	"high": [10, DOUBLE, REPEATED],
}
const SPACE := {"kind": [1, INT], "parts": [4, LEAF, REPEATED]}
const DECLARE := {
	"squad": [1, INT],
	"behavior": [2, TEXT],
	"team": [3, INT],
	"spaces": [4, {"observation": [1, SPACE], "action": [2, SPACE]}],
	"engine": [5, TEXT],
}
const BLOCK := {
	"squad": [1, INT],
	"sequence": [2, INT],
	"agent": [3, BYTES],
	"status": [4, BYTES],
	"reward": [5, BYTES],
	"observations": [6, BYTES, REPEATED],
	"mask": [7, BYTES],
	"tick": [9, BYTES],
	"group": [10, BYTES],
	"group_reward": [11, BYTES],
	"chooser": [12, BYTES],
	"action": [13, BYTES],
	"logp": [14, BYTES],
	"version": [15, BYTES],
	"has_state": [16, BYTES],
	"state": [17, BYTES],
	"steps_played": [18, INT],
	"steps_dropped": [19, INT],
}
const STAT := {"name": [1, TEXT], "value": [2, DOUBLE], "summary": [3, INT]}
const GAME_MESSAGE := {
	"hello": [1, HELLO],
	"declare": [2, DECLARE],
	"tick": [3, {"blocks": [1, BLOCK, REPEATED]}],
	"report": [4, {"stats": [2, STAT, REPEATED]}],
	"goodbye": [5, {}],
	"waited_microseconds": [15, INT],
}

const NUMBER_ENTRY := {"key": [1, TEXT], "value": [2, DOUBLE]}
const SAMPLER := {"ranges": [1, DOUBLE, REPEATED], "mean": [2, DOUBLE], "deviation": [3, DOUBLE]}
const SETTINGS := {
	"parameters": [1, NUMBER_ENTRY, REPEATED],
	"engine": [2, NUMBER_ENTRY, REPEATED],
	"samplers": [3, {"key": [1, TEXT], "value": [2, SAMPLER]}, REPEATED],
}
const WELCOME := {
	"settings": [1, SETTINGS],
	"max_message_bytes": [2, INT],
	"backlog_bytes": [4, INT],
}
const ASSIGNMENT := {
	"squad": [1, INT],
	"version": [3, INT],
	"snapshot": [4, INT],
	"plain_graph": [5, BYTES],
	"plain_block": [6, BYTES],
}
const SERVER_MESSAGE := {
	"welcome": [1, WELCOME],
	"assignment": [2, ASSIGNMENT],
	"actions": [3, {"blocks": [1, BYTES, REPEATED]}],
	"credit": [4, {"squad": [1, INT], "until": [2, INT]}],
	"settings": [5, SETTINGS],
	"finished": [6, {"reason": [1, TEXT]}],
	"warning": [7, TEXT],
	"receipt": [8, INT],
	"ending": [9, {"code": [1, TEXT], "text": [2, TEXT]}],
	"heartbeat_seconds": [10, DOUBLE],
}
