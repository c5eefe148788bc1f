extends SceneTree
## Plays Hover, and prints the microseconds that the addon takes in each physics frame.

const FRAMES := 2000

var _began := 0
var _times: Array[int] = []


class Stopwatch:
	extends Node
	signal passed

	func _physics_process(_delta: float) -> void:
		passed.emit()


func _initialize() -> void:
	var stopwatch := Stopwatch.new()
	stopwatch.process_physics_priority = -1  # after the addon, and before the game
	stopwatch.passed.connect(_stop)
	physics_frame.connect(func() -> void: _began = Time.get_ticks_usec())
	root.add_child(stopwatch)
	root.add_child(load("res://examples/hover/drones.tscn").instantiate())


func _stop() -> void:
	_times.append(Time.get_ticks_usec() - _began)
	if _times.size() == FRAMES:
		print("Microseconds: ", _times)
		quit()
