extends RefCounted
## One agent at one decision, or at the end of its episode. The contract's `Block` has the fields.

const Actor := preload("../actor/actor.gd")
const Contract := preload("../protocol/contract.gd")
const Memory := preload("memory.gd")
const Row := preload("row.gd")
const Squad := preload("squad.gd")

var squad: Squad
var memory: Memory
## Gives the agent an action's numbers.
var play: Callable

var agent := 0
var status := Contract.Status.RUNNING
var reward := 0.0
var observations: Array[PackedByteArray] = []
var mask := PackedByteArray()
var tick := 0
var group := 0
var group_reward := 0.0
var chooser := Contract.Chooser.POLICY
var action := PackedFloat32Array()
var logp := 0.0
var version := 0
var state := PackedFloat32Array()  # empty unless it is logged


func is_step() -> bool:
	return status <= Contract.Status.FIRST


func is_outside() -> bool:
	return chooser == Contract.Chooser.OUTSIDE


## Run the actor, and return the action to play. With no `random`, it is the greedy one.
func choose(actor: Actor, random: RandomNumberGenerator, for_learning: bool) -> PackedFloat32Array:
	var graph := actor.graph
	var inputs: Array[PackedFloat32Array] = []
	for index in observations.size():
		match graph.observations[index].dtype:
			Actor.Graph.Dtype.FLOAT32:
				inputs.append(observations[index].to_float32_array())
			Actor.Graph.Dtype.UINT8:
				inputs.append(PackedFloat32Array(Array(observations[index])))
			_:
				inputs.append(PackedFloat32Array([observations[index].decode_s32(0)]))
	var noise := PackedFloat32Array()
	noise.resize(graph.continuous + graph.choices)
	for index in noise.size() if random else 0:
		var is_normal := index < graph.continuous
		noise[index] = (
			random.randfn() if is_normal else -log(-log(random.randf_range(1e-7, 1 - 1e-7)))
		)
	memory.fit(graph.state_size, squad.spaces.width)
	inputs.append_array([PackedFloat32Array(Array(mask)), noise, memory.state, memory.action])
	inputs.append(PackedFloat32Array([reward + group_reward]))
	actor.run(inputs, for_learning)

	var played := action if is_outside() else actor.read(Actor.Output.ACTION)
	if for_learning:
		action = action if is_outside() else actor.read(Actor.Output.SAMPLE)
		logp = actor.read(Actor.Output.LOGP)[0]
		if (
			graph.state_interval
			and memory.steps % graph.state_interval == 0
			and not memory.snapshot
		):
			state = memory.state
	memory.store(actor.read(Actor.Output.NEXT_STATE), played)
	return played


## One squad's rows as the columns of a block. A local game's has more of them.
static func to_block(rows: Array, is_local: bool) -> Dictionary:
	var of: Squad = rows[0].squad
	var agents := PackedInt64Array()
	var statuses := PackedByteArray()
	var rewards := PackedFloat32Array()
	var masks := PackedByteArray()
	var ticks := PackedInt64Array()
	var groups := PackedInt32Array()
	var group_rewards := PackedFloat32Array()
	var choosers := PackedByteArray()
	var actions := PackedFloat32Array()
	var columns: Array[PackedByteArray] = []
	columns.resize(of.spaces.observations.size())
	for row: Row in rows:
		agents.append(row.agent)
		statuses.append(row.status)
		rewards.append(row.reward)
		masks.append_array(row.mask)
		ticks.append(row.tick)
		groups.append(row.group)
		group_rewards.append(row.group_reward)
		choosers.append(row.chooser)
		actions.append_array(row.action)
		actions.resize(agents.size() * of.spaces.width)
		for index in columns.size():
			columns[index].append_array(row.observations[index])
	var block := {
		"squad": of.number,
		"agent": agents.to_byte_array(),
		"status": statuses,
		"reward": rewards.to_byte_array(),
		"observations": columns,
		"tick": ticks.to_byte_array(),
	}
	# The server does less for a column that is left out.
	if masks.has(0):
		block.mask = masks
	if groups.count(0) < rows.size():
		block.merge(
			{"group": groups.to_byte_array(), "group_reward": group_rewards.to_byte_array()}
		)
	if choosers.count(Contract.Chooser.POLICY) < rows.size():
		block.chooser = choosers
	if is_local or block.has("chooser"):
		block.action = actions.to_byte_array()
	return block.merged(_actor_columns(rows)) if is_local else block


static func _actor_columns(rows: Array) -> Dictionary:
	var logps := PackedFloat32Array()
	var versions := PackedInt64Array()
	var has_state := PackedByteArray()
	var states := PackedFloat32Array()
	for row: Row in rows:
		logps.append(row.logp)
		versions.append(row.version)
		has_state.append(1 if row.state else 0)
		states.append_array(row.state)
	var columns := {"logp": logps.to_byte_array(), "version": versions.to_byte_array()}
	if states:
		columns.merge({"has_state": has_state, "state": states.to_byte_array()})
	return columns
