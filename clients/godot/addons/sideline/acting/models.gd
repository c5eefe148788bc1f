extends RefCounted
## The exported models that agents play. Each is prepared once, however many share it.

const Actor := preload("../actor/actor.gd")
const Fit := preload("fit.gd")
const Row := preload("row.gd")
const Seat := preload("seat.gd")

const PREPARED := &"_sideline_actors"  # kept on the model, so that they are freed together

var random := RandomNumberGenerator.new()


func play(seat: Seat, row: Row) -> void:
	var model := seat.agent.model
	var actors: Dictionary = model.get_meta(PREPARED, {})
	if not actors.has(row.squad.behavior):
		var graph := Actor.Graph.new(model.bytes)
		var actor := Actor.new(graph, model.bytes.slice(graph.size))
		var fault := actor.fault if actor.fault else Fit.misfit(graph, row.squad.spaces)
		if fault:
			seat.fail("has the model '%s', which %s." % [model.resource_path, fault])
			return
		actors[row.squad.behavior] = actor
		model.set_meta(PREPARED, actors)
	var noise := random if seat.agent.explore else null
	seat.hand_over(row, model, false)
	row.play.call(row.choose(actors[row.squad.behavior], noise, false))
