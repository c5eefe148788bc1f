# A scene's root, in words that Godot 3 and 4 share.
# Two policies have alternate agents, which show back what they were told.
extends Node2D

var _image = Image.new()


class Animal:
	extends Node
	var policy_name
	var reward = 0.0
	var done = false
	var needs_reset = false
	var told = {"walk": 0, "aim": [0, 0], "bite": 0}

	func get_obs_space():
		var space = {"told": {"space": "box", "size": [4]}, "id": {"space": "discrete", "size": 4}}
		if policy_name == "Owl":
			space["eye_2d"] = {"space": "box", "size": [3, 36, 40]}
		return space

	func get_action_space():
		return {
			"walk": {"action_type": "discrete", "size": 6},
			"aim": {"action_type": "continuous", "size": 2},
			"bite": {"action_type": "discrete", "size": 2},
		}

	func get_obs():
		var seen = [told.walk, told.aim, told.bite == 1]
		return {"eye_2d": get_parent().pixels(), "id": get_index() - 1, "told": seen}

	func get_info():
		return {"odd": [NAN, -INF, Vector2.ONE, self, "\v\a"]}

	func set_action(action):
		told = action


func _enter_tree():
	print("Launched with ", Array(OS.get_cmdline_args()))
	_image.load(ProjectSettings.globalize_path("res://eye.png"))
	for kind in ["Owl", "Fox", "Owl", "Fox"]:
		var animal = Animal.new()
		animal.policy_name = kind
		animal.add_to_group("AGENT")
		add_child(animal)


func pixels():
	return _image.get_data().hex_encode()
