extends RefCounted
## How the game was started, which says what server it should look for.

const EDITOR_URL := "ws://127.0.0.1:9901/v1/play"

## Empty if there is none.
var url := flag("url")
var is_local := flag("inference") != "remote"
## By the command line, and so it quits when its run is over.
var is_launched := false
## By the `sideline` command, which stands at that address and ends with the game.
var is_attached := false


func _init() -> void:
	if flag("port"):
		url = "ws://127.0.0.1:%s/v1/play" % flag("port")
		is_attached = true
	is_launched = not url.is_empty()
	if not is_launched and OS.has_feature("editor") and EngineDebugger.is_active():
		url = EDITOR_URL
	# Beside the server, a round trip is quicker than GDScript, and for a camera far quicker.
	if is_attached or not (is_launched or flag("inference")):
		is_local = false


## The value of --sideline-NAME=VALUE.
static func flag(name: String) -> String:
	var prefix := "--sideline-%s=" % name
	for argument in OS.get_cmdline_args() + OS.get_cmdline_user_args():
		if argument.begins_with(prefix):
			return argument.trim_prefix(prefix)
	return ""
