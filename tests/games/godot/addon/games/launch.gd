extends SceneTree
## Reports the server that an agent would look for. It has none, so nothing is dialled.

const Launch := preload("res://addons/sideline/acting/launch.gd")


func _initialize() -> void:
	var launch := Launch.new()
	print("Report: ", JSON.stringify({"url": launch.url, "quits": launch.is_launched}))
	quit()
