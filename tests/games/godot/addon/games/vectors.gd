extends SceneTree
## Reports each test vector's worst error or its fault, and the addon's copy of the contract.

const Actor := preload("res://addons/sideline/actor/actor.gd")
const Contract := preload("res://addons/sideline/protocol/contract.gd")


func _initialize() -> void:
	var report := {"GameMessage": Contract.GAME_MESSAGE, "ServerMessage": Contract.SERVER_MESSAGE}
	for path in OS.get_cmdline_user_args():
		var bytes := FileAccess.get_file_as_bytes(path)
		var graph := Actor.Graph.new(bytes)
		var actor := Actor.new(graph, bytes.slice(graph.size))
		if actor.fault:
			report[path] = actor.fault
		else:
			var cases := FileAccess.get_file_as_bytes(path.get_basename() + ".cases")
			report[path] = _run(actor, cases.to_float32_array())
	print("Report: ", JSON.stringify(report))
	quit()


## The outputs of every case, end to end.
func _run(actor: Actor, cases: PackedFloat32Array) -> Dictionary:
	var found := []
	var expected := []
	var at := 0
	while at < cases.size():
		var inputs: Array[PackedFloat32Array] = []
		for span in actor.graph.inputs:
			inputs.append(cases.slice(at, at + span.y))
			at += span.y
		actor.run(inputs, true)
		for output: Actor.Output in Actor.Output.values():
			var numbers := actor.read(output)
			found.append_array(numbers)
			expected.append_array(cases.slice(at, at + numbers.size()))
			at += numbers.size()
	return {"found": found, "expected": expected}
