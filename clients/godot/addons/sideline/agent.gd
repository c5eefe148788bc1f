class_name SidelineAgent
extends Node
## Something in the game that learns, or plays what it has learned.
##
## Extend it, and fill in [method _actions], [method _observe], [method _act] and
## [method _begin_episode]. Then tell it how it is doing with [method add_reward] and
## [method end_episode]. Agents may be added and freed at any time.

## Who chooses the agent's actions.
enum Controller {
	AUTO,  ## The server's policy if there is one, and otherwise [member model].
	MODEL,  ## Always [member model]. The server never hears of this agent.
	PLAYER,  ## [method _player_action]. A server can record it, and learn from it.
}

const _Seat := preload("acting/seat.gd")
const _Spaces := preload("acting/spaces.gd")
const _Status := preload("protocol/contract.gd").Status

## Agents with the same behavior share a policy, so they must see and do the same kinds of thing.
@export var behavior := "Agent"
## It decides on every so many physics frames. With 0, only after [method request_decision].
@export_range(0, 60, 1, "or_greater") var decision_period := 4
## An episode is truncated after this many decisions. 0 means never.
@export_range(0, 10_000, 1, "or_greater") var max_steps := 0
## Who chooses its actions. It may change at any time.
@export var controller := Controller.AUTO
## The trained policy to play with no server.
@export var model: SidelineModel
## Play [member model] with the randomness that it had in training, and not its best guess.
@export var explore := false

@export_group("Teams")
## Opponents are on different teams. Self-play needs at least two.
@export var team := 0
## Agents that succeed or fail together name the same node, such as their common parent.
@export var group: Node

var _sideline_seat: _Seat


# Unlike _ready, this is called as well as a script's own, and not in its place.
func _notification(what: int) -> void:
	if what == NOTIFICATION_ENTER_TREE:
		_sideline_seat = _Seat.new(self)
	elif what == NOTIFICATION_EXIT_TREE:
		_sideline_seat.leave()
		_sideline_seat = null


## What the agent can do: a name for each action, with [method continuous] or [method discrete].
func _actions() -> Dictionary:
	return {}


## What the agent sees, by name. A value is a number, a bool, a vector, a [Quaternion], a [Color],
## an array of those, an [Image], or [method one_of]. Names and sizes must never change.
func _observe() -> Dictionary:
	return {}


## Carry out an action, which has the names of [method _actions]. It stands until the next.
func _act(_action: Dictionary) -> void:
	pass


## Set the scene for a new episode. It is called at the end of the frame in which the agent
## entered the tree, or in which its last episode ended.
func _begin_episode() -> void:
	pass


## Optional: for any discrete action, by its name, the choices that it must not make now.
func _forbidden() -> Dictionary:
	return {}


## Optional: what a person or a script chooses, in the form that [method _act] takes.
func _player_action() -> Dictionary:
	return {}


## For [method _actions]: so many numbers from -1 to 1. [method _act] gets a float, a [Vector2] or
## a [Vector3], or a [PackedFloat32Array] if there are more.
static func continuous(size := 1) -> RefCounted:
	return _Spaces.Action.new(true, size)


## For [method _actions]: one of so many choices. [method _act] gets an int, counted from 0.
static func discrete(choices: int) -> RefCounted:
	return _Spaces.Action.new(false, choices)


## For [method _observe]: one of so many things that have no order, such as an enum's value.
static func one_of(index: int, count: int) -> RefCounted:
	return _Spaces.Choice.new(index, count)


## Pay for the last action. The agent learns to make an episode's sum large.
func add_reward(amount: float) -> void:
	if _sideline_seat:
		_sideline_seat.reward += amount


## Pay every agent in this one's [member group]. Call it on one of them only.
func add_group_reward(amount: float) -> void:
	if _sideline_seat:
		_sideline_seat.pay_group(amount)


## End the episode because nothing more can be earned: the agent has won, lost or died.
func end_episode() -> void:
	if _sideline_seat:
		_sideline_seat.end(_Status.TERMINATED)


## End the episode although it could have gone on, as at a time limit.
func truncate_episode() -> void:
	if _sideline_seat:
		_sideline_seat.end(_Status.TRUNCATED)


## Decide in the next physics frame, or as soon after it as there is someone to choose.
func request_decision() -> void:
	if _sideline_seat:
		_sideline_seat.is_asked = true
