extends SceneTree
## Plays Hover, and says now and then how near the drones are to their beacons.
##
## With an address after "--" it joins that server, as a shipped game would.

const FRAMES := 50

var _frames := 0


func _initialize() -> void:
	root.add_child(load("res://examples/hover/drones.tscn").instantiate())
	var arguments := OS.get_cmdline_user_args()
	if arguments:
		Sideline.join(arguments[0], "", Sideline.Inference[arguments[1].to_upper()])


func _physics_process(_delta: float) -> bool:
	_frames += 1
	if _frames % FRAMES == 0:
		var closeness := 0.0
		for pilot in root.find_children("Pilot", "", true, false):
			closeness += pilot.closeness() / 16
		print("Closeness %s, with a server: %s" % [closeness, Sideline.has_server()])
	return false
