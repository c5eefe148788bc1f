# The game's end of godot_rl_agents' protocol, for Godot 3.
# It drives every node in the group AGENT, as the plugin's Sync node does.
extends Node

var _flags = {"port": "11008", "env_seed": "1", "action_repeat": "8", "speedup": "1"}
var _stream = StreamPeerTCP.new()
var _agents = []
var _frames = 0
var _owed = ""  # the type of the reply that the trainer is waiting for


func _ready():
	for argument in OS.get_cmdline_args():
		var parts = argument.trim_prefix("--").split("=", true, 1)
		if parts.size() == 2:
			_flags[parts[0]] = parts[1]
	seed(int(_flags.env_seed))
	# Both rise together, so that a physics frame still stands for a sixtieth of a second.
	Engine.iterations_per_second = int(60 * float(_flags.speedup))
	Engine.time_scale = float(_flags.speedup)
	_agents = get_tree().get_nodes_in_group("AGENT")

	if not _connect():
		printerr("No trainer is listening on port %s. Start it before the game." % _flags.port)
		_quit(1)


# Some trainers listen only after they have launched the game, so it tries for a while.
func _connect():
	for _attempt in range(50):
		_stream.connect_to_host("127.0.0.1", int(_flags.port))
		while _stream.get_status() == StreamPeerTCP.STATUS_CONNECTING:
			OS.delay_msec(10)
		if _stream.get_status() == StreamPeerTCP.STATUS_CONNECTED:
			_stream.set_no_delay(true)
			return true
		_stream.disconnect_from_host()
		OS.delay_msec(100)
	return false


func _physics_process(_delta):
	_frames += 1
	if _owed == "step" and _frames < int(_flags.action_repeat):
		return
	_frames = 0
	if _owed == "reset":
		_send({"type": "reset", "obs": _ask("get_obs")})
	elif _owed == "step":
		var step = {"type": "step", "obs": _ask("get_obs")}
		step["reward"] = _take("reward", 0.0)
		step["done"] = _take("done", false)
		_send(step)
	_owed = ""
	while _owed == "" and is_physics_processing():
		_obey(_receive())


func _obey(message):
	match message.type:
		"env_info":
			var info = {"type": "env_info", "n_agents": _agents.size(), "agent_policy_names": []}
			info["observation_space"] = _ask("get_obs_space")
			info["action_space"] = _ask("get_action_space")
			for agent in _agents:
				info.agent_policy_names.append(agent.policy_name)
			_send(info)
		"reset":
			_take("needs_reset", true)
			_take("reward", 0.0)
			_take("done", false)
			_owed = "reset"
		"action":
			for index in range(_agents.size()):
				_agents[index].set_action(message.action[index])
			_owed = "step"
		"call":
			_send({"type": "call", "returns": _ask(message.method)})
		"close":
			_quit(0)


func _ask(method):
	var answers = []
	for agent in _agents:
		answers.append(agent.call(method))
	return answers


# Each agent's value of a property, which then becomes `fresh`.
func _take(property, fresh):
	var values = []
	for agent in _agents:
		values.append(agent.get(property))
		agent.set(property, fresh)
	return values


func _send(message):
	var text = JSON.print(message).to_utf8()
	var frame = StreamPeerBuffer.new()
	frame.put_u32(text.size())
	frame.put_data(text)
	_stream.put_data(frame.data_array)  # in one piece, so that a crash leaves no half


# Blocks. A trainer that has gone counts as one that said to close.
func _receive():
	var header = _stream.get_data(4)
	if header[0] != OK:
		return {"type": "close"}
	var size = header[1][0] | header[1][1] << 8 | header[1][2] << 16 | header[1][3] << 24
	return parse_json(_stream.get_utf8_string(size))


func _quit(code):
	set_physics_process(false)
	OS.exit_code = code
	get_tree().quit()
