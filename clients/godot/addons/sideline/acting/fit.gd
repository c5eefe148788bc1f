extends RefCounted
## Whether a plain actor was trained on what an agent sees and does.

const Graph := preload("../actor/graph.gd")
const Spaces := preload("spaces.gd")


## How it differs, as the rest of a sentence about the actor. Empty if it fits.
static func misfit(graph: Graph, spaces: Spaces) -> String:
	var json := JSON.new()
	var trained: Variant = json.data if json.parse(graph.spaces_json) == OK else null
	if trained is not Dictionary:
		return "is damaged"
	var seen := _difference(_leaves(trained.get("observation")), spaces.observations)
	if seen:
		return "was trained to observe %s, but the agent observes %s" % seen
	var done := _difference(_leaves(trained.get("action")), spaces.actions)
	if done:
		return "was trained with the actions %s, but the agent has %s" % done
	return "" if _has_room(graph, spaces) else "is damaged"


## Both as text, if they differ. A policy from a game that names nothing is matched by size alone.
static func _difference(theirs: Array[Dictionary], ours: Array[Dictionary]) -> Array:
	for index in mini(theirs.size(), ours.size()):
		if not theirs[index].name:
			theirs[index].name = ours[index].name
	var texts := [Spaces.describe(theirs), Spaces.describe(ours)]
	return texts if texts[0] != texts[1] else []


static func _leaves(space: Variant) -> Array[Dictionary]:
	var leaves: Array[Dictionary] = []
	if space is not Dictionary:
		return leaves
	for part: Variant in type_convert(space.get("parts"), TYPE_ARRAY):
		leaves.append_array(_leaves(part))
	if not space.has("parts"):
		var leaf := {"name": str(space.get("name", ""))}
		for key: String in ["shape", "sizes"]:
			var numbers: Array = type_convert(space.get(key), TYPE_ARRAY)
			if numbers:
				leaf[key] = numbers.map(type_convert.bind(TYPE_INT))
		leaves.append(leaf)
	return leaves


## The text is only a claim. These are the sizes that running relies on.
static func _has_room(graph: Graph, spaces: Spaces) -> bool:
	var expected := spaces.observations.map(
		func(leaf: Dictionary) -> Dictionary:
			var dtype: int = Graph.Dtype.INT32 if leaf.has("sizes") else leaf.get("dtype", 0)
			return {"dtype": dtype, "shape": leaf.get("shape", [])}
	)
	return (
		graph.observations == expected
		and graph.branches == spaces.branches
		and graph.continuous + graph.branches.size() == spaces.width
	)
