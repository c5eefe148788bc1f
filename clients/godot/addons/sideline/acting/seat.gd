extends RefCounted
## One agent's episodes: when it decides, what it has earned, and who has been playing it.

const Director := preload("director.gd")
const Memory := preload("memory.gd")
const Row := preload("row.gd")
const Spaces := preload("spaces.gd")
const Squad := preload("squad.gd")
const Contract := Row.Contract

var agent: SidelineAgent  # null once it has left the tree, or has made a mistake
var reward := 0.0
var group_reward := 0.0
var is_asked := false

var _director := Director.current()
var _spaces: Spaces
var _squad: Squad
var _has_begun := false
var _steps := 0
var _id := 0
var _memory: Memory
var _player: Object  # of the last step: a session, a model, or with neither the agent itself
var _last: Row  # that step, if a session took it
var _ending: Row  # held until the frame's end, so that a reward just after it still counts


func _init(of: SidelineAgent) -> void:
	agent = of
	_director.seats.append(self)
	_begin.call_deferred()


func leave() -> void:
	if _last:
		_hold_ending(Contract.Status.TRUNCATED_UNSEEN, _last.observations)
	_send_ending()
	agent = null
	if is_instance_valid(_director):  # as the game quits, it may go first
		_director.seats.erase(self)


func end(status: Contract.Status) -> void:
	if not (agent and _has_begun):
		return
	_has_begun = false
	is_asked = false
	if _last:
		var observations := _observe()
		if agent:
			_hold_ending(status, observations)
	_begin.call_deferred()


func pay_group(amount: float) -> void:
	if agent and not is_instance_valid(agent.group):
		fail("was given a group reward, but its Group is empty.")
	for seat in _director.seats:
		if agent and seat.agent.group == agent.group and seat.agent.team == agent.team:
			seat.group_reward += amount


func is_due(frame: int) -> bool:
	if not (agent and _has_begun):
		return false
	var period := agent.decision_period
	return (is_asked or (period > 0 and frame % period == 0)) and agent.can_process()


## The row for a decision now. Null if the episode is at its limit, or there is a mistake.
func look() -> Row:
	if agent.max_steps > 0 and _steps >= agent.max_steps:
		var was_asked := is_asked  # and then the game still waits for an action
		end(Contract.Status.TRUNCATED)
		_send_ending()
		is_asked = was_asked
		return null
	var row := Row.new()
	row.observations = _observe()
	if agent and _spaces.branches:
		row.mask = _spaces.mask(_ask(&"_forbidden"))
	if agent and agent.controller == SidelineAgent.Controller.PLAYER:
		row.chooser = Contract.Chooser.OUTSIDE
		row.action = _spaces.to_numbers(_ask(&"_player_action"))
	if _spaces.fault:
		fail(_spaces.fault)
	row.squad = _squad
	return row if agent and _has_begun else null


## Make the row a step that this session, model or agent plays.
func hand_over(row: Row, player: Object, is_heard: bool) -> void:
	# Under a new id, a server never joins steps across a stretch that it did not see.
	if player != _player:
		_player = player
		_memory = Memory.new()
		_id = _director.new_id() if _steps or not _id else _id
	row.status = Contract.Status.RUNNING if _steps else Contract.Status.FIRST
	if is_instance_valid(agent.group):
		row.group = 1 + agent.group.get_instance_id() % 0x7FFF_FFFF
	row.play = _play.bind(_memory)
	_steps += 1
	is_asked = false
	_last = row if is_heard else null
	_settle(row)


func fail(text: String) -> void:
	if agent:
		_director.report_mistake(agent, text)
		_last = null
		_ending = null
		leave()


func _begin() -> void:
	_send_ending()
	var node: Node = agent
	while node and not node.is_queued_for_deletion():
		node = node.get_parent()
	if not agent or node:
		return
	_steps = 0
	_player = null
	_memory = null
	_last = null
	agent.call(&"_begin_episode")
	_has_begun = true


## A script may have left out the return type, or have stopped at an error.
func _ask(method: StringName) -> Dictionary:
	var answer: Variant = agent.call(method) if agent else {}
	if answer is Dictionary:
		return answer
	fail("must return a Dictionary from %s(), but gave %s." % [method, type_string(typeof(answer))])
	return {}


func _observe() -> Array[PackedByteArray]:
	if not _spaces:
		_spaces = Spaces.new(_ask(&"_actions"))
	var observations := _spaces.pack(_ask(&"_observe"))
	if agent and not _steps and not _spaces.fault:
		_squad = _director.squad_for(agent, _spaces)
	if _spaces.fault:
		fail(_spaces.fault)
	elif agent and _spaces.observations != _squad.spaces.observations:
		_fail_to_match("observes", _spaces.observations, _squad.spaces.observations)
	elif agent and not _steps and _spaces.actions != _squad.spaces.actions:
		_fail_to_match("has the actions", _spaces.actions, _squad.spaces.actions)
	return observations


func _fail_to_match(verb: String, found: Array, expected: Array) -> void:
	var ours := found.filter(func(leaf: Dictionary) -> bool: return leaf not in expected)
	var theirs := expected.filter(func(leaf: Dictionary) -> bool: return leaf not in found)
	var lists := [ours, theirs] if ours and theirs else [found, expected]
	var words := [verb, Spaces.describe(lists[0]), Spaces.describe(lists[1])]
	if _steps or _squad.founder == str(agent.get_path()):
		fail("%s %s, but began with %s. Names, sizes and order must never change." % words)
	else:
		words.insert(2, _squad.founder)
		fail("%s %s, but %s has %s. Make them alike, or give each its own Behavior." % words)


func _hold_ending(status: Contract.Status, observations: Array[PackedByteArray]) -> void:
	_ending = Row.new()
	_ending.squad = _squad
	_ending.status = status
	_ending.observations = observations
	_ending.mask = _last.mask
	_ending.group = _last.group
	_last = null


func _send_ending() -> void:
	if _ending:
		_settle(_ending)
	if _ending and is_instance_valid(_director):  # a reward that is a mistake clears it
		_director.add_ending(_ending, _player)
	_ending = null


## Move what has been earned into the row.
func _settle(row: Row) -> void:
	row.agent = _id
	row.memory = _memory
	if row.status != Contract.Status.FIRST:
		row.reward = reward
		row.group_reward = group_reward
	if not absf(reward) + absf(group_reward) <= Contract.LARGEST:
		fail("was given a reward of %s, which must be a finite number." % (reward + group_reward))
	reward = 0.0
	group_reward = 0.0


func _play(numbers: PackedFloat32Array, memory: Memory) -> void:
	if not (agent and _has_begun and memory == _memory):  # the answer has come too late
		return
	if _spaces.allows(numbers):
		agent.call(&"_act", _spaces.to_action(numbers))
	else:
		fail("got the action %s from its policy, whose weights must be damaged." % numbers)
