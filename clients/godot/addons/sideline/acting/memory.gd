extends RefCounted
## What an agent carries between its decisions, for as long as one policy plays one episode.

const Actor := preload("../actor/actor.gd")

## In self-play, the frozen opponent that began the episode, and so plays all of it.
var snapshot: Actor
var is_assigned := false
var state := PackedFloat32Array()
var action := PackedFloat32Array()
var steps := 0


## Start from zeros, unless what it holds is for an actor of these sizes.
func fit(state_size: int, width: int) -> void:
	if state.size() != state_size or action.size() != width:
		store(PackedFloat32Array(), PackedFloat32Array())
		state.resize(state_size)
		action.resize(width)
		steps = 0


func store(next_state: PackedFloat32Array, played: PackedFloat32Array) -> void:
	state = next_state
	action = played
	steps += 1
