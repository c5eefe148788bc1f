extends RefCounted
## A plain actor's graph, read and checked as docs/plain-actor.md describes.

enum Header {
	MAGIC,
	FORMAT,
	OBSERVATIONS,
	BRANCHES,
	OPERATIONS,
	TEXT_SIZE,
	BLOCK_SIZE,
	MEMORY_SIZE,
	CONTINUOUS,
	STATE_SIZE,
	STATE_INTERVAL,
	MASK,
	NOISE,
	STATE,
	PREV_ACTION,
	PREV_REWARD,
	ACTION,
	SAMPLE,
	LOGP,
	NEXT_STATE,
	PLAYING,
	SIZE,
}
enum Dtype { FLOAT32, UINT8, INT32 }

const Operation := preload("operation.gd")

const MAGIC := 0x41504C53
const WORDS := 12  # of an observation, and of an operation
const LARGEST := 1 << 26
const MOST_WORK := 1 << 32

## Why the bytes are not a graph, as the rest of a sentence. Empty if they are one.
var fault := ""
## In bytes. In a file, the block follows.
var size := 0
var block_size := 0
var memory_size := 0
var continuous := 0
var branches := PackedInt32Array()
var choices := 0
var state_size := 0
var state_interval := 0
var playing := 0
## Each has a `dtype` and a `shape`.
var observations: Array[Dictionary] = []
## Addresses and counts: the observations, mask, noise, state, prev_action and prev_reward.
var inputs: Array[Vector2i] = []
## The same for action, sample, logp and next_state.
var outputs: Array[Vector2i] = []
var operations: Array[Operation] = []
var spaces_json := ""


func _init(data: PackedByteArray) -> void:
	if data.size() < 4 * Header.SIZE or data.decode_s32(0) != MAGIC:
		fault = "is not a plain actor"
	elif data.decode_s32(4 * Header.FORMAT) != 1:
		fault = "has a format that needs a newer addon"
	elif not (_read(data) and _stays_in_memory()):
		fault = "is damaged"


func _read(data: PackedByteArray) -> bool:
	var words := data.slice(0, 4 * Header.SIZE).to_int32_array()
	var branches_at := Header.SIZE + WORDS * words[Header.OBSERVATIONS]
	var operations_at := branches_at + words[Header.BRANCHES]
	var text_at := operations_at + WORDS * words[Header.OPERATIONS]
	size = 4 * text_at + words[Header.TEXT_SIZE]
	if not _are_small(words) or size > data.size() or size % 4:
		return false
	words = data.slice(0, 4 * text_at).to_int32_array()
	branches = words.slice(branches_at, operations_at)
	for branch in branches:
		choices += branch
	if not _are_small(words) or branches.has(0) or choices > LARGEST:
		return false
	for at in range(Header.SIZE, branches_at, WORDS):
		if not _read_observation(words.slice(at, at + WORDS)):
			return false
	for at in range(operations_at, text_at, WORDS):
		operations.append(Operation.new(words.slice(at, at + WORDS)))
	spaces_json = data.slice(4 * text_at, size).get_string_from_utf8()
	_read_header(words)
	return true


func _read_observation(words: PackedInt32Array) -> bool:
	var shape := Array(words.slice(4)).filter(func(side: int) -> bool: return side > 0)
	var count := 1
	for side: int in shape:
		count = mini(count * side, LARGEST + 1)
	observations.append({"dtype": words[2], "shape": shape})
	inputs.append(Vector2i(words[0], words[1]))
	return words[1] == count and words[2] <= Dtype.INT32


func _read_header(words: PackedInt32Array) -> void:
	block_size = words[Header.BLOCK_SIZE]
	memory_size = words[Header.MEMORY_SIZE]
	continuous = words[Header.CONTINUOUS]
	state_size = words[Header.STATE_SIZE]
	state_interval = words[Header.STATE_INTERVAL]
	playing = words[Header.PLAYING]
	var width := continuous + branches.size()
	var input_counts := [choices, continuous + choices, state_size, width, 1]
	for index in input_counts.size():
		inputs.append(Vector2i(words[Header.MASK + index], input_counts[index]))
	var output_counts := [width, width, 1, state_size]
	for index in output_counts.size():
		outputs.append(Vector2i(words[Header.ACTION + index], output_counts[index]))


func _stays_in_memory() -> bool:
	var work := 0.0  # which an int could not hold
	for operation in operations:
		if not operation.is_sound(block_size, memory_size):
			return false
		work += operation.work()
	return (
		work <= MOST_WORK
		and block_size <= memory_size
		and playing <= operations.size()
		and inputs.all(func(span: Vector2i) -> bool: return span.x >= block_size)
		and (inputs + outputs).all(func(s: Vector2i) -> bool: return s.x + s.y <= memory_size)
	)


static func _are_small(words: PackedInt32Array) -> bool:
	var sorted := words.slice(Header.FORMAT)
	sorted.sort()
	return sorted[0] >= 0 and sorted[-1] <= LARGEST
