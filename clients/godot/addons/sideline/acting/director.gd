extends Node
## The one node that runs every agent. The first to need it adds it to the tree.

const Director := preload("director.gd")
const Launch := preload("launch.gd")
const Local := preload("local.gd")
const Models := preload("models.gd")
const Remote := preload("remote.gd")
const Row := preload("row.gd")
const Seat := preload("seat.gd")
const Session := preload("session.gd")
const Settings := preload("settings.gd")
const Spaces := preload("spaces.gd")
const Squad := preload("squad.gd")

const ENDING_FRAMES := 60  # for which an ending waits to travel with a step
const EDITOR_PATIENCE_MSEC := 500.0

static var _current: Director

var seats: Array[Seat] = []
var settings := Settings.new()

var _launch := Launch.new()
var _models := Models.new()
var _session: Session
var _squads := {}  # by behavior and team
var _endings: Array[Row] = []
var _endings_due := 0
var _stats: Array[Dictionary] = []
var _frame := 0
var _ticks := 0
var _last_id := 0
var _is_missed := false  # the log has said that there is no server


# This runs as the first agent's script is loaded, before any scene has drawn a random number.
static func _static_init() -> void:
	if Launch.flag("seed"):
		seed(int(Launch.flag("seed")))


static func current() -> Director:
	if not is_instance_valid(_current):
		_current = Director.new()
		Engine.get_main_loop().root.add_child.call_deferred(_current)
	return _current


func _init() -> void:
	name = "Sideline"
	process_mode = PROCESS_MODE_ALWAYS  # a paused game still has to answer the server's pings
	process_physics_priority = -(1 << 30)  # so that an action counts in the frame of its decision
	if Launch.flag("inference") not in ["", "local", "remote"]:
		_end("--sideline-inference is local or remote, not '%s'." % Launch.flag("inference"), true)
	elif _launch.url:
		_open(_launch.url, OS.get_environment("SIDELINE_TOKEN"), _launch.is_local, false)
		# The first episodes should have the server's parameters too.
		var link := _session.link
		var patience := INF if _launch.is_launched else EDITOR_PATIENCE_MSEC
		var deadline := Time.get_ticks_msec() + patience
		link.wait_while(
			func() -> bool: return not link.is_welcomed and Time.get_ticks_msec() < deadline
		)


func _exit_tree() -> void:
	_close()


func _physics_process(_delta: float) -> void:
	_frame += 1
	var is_busy := _session and _session.is_busy()
	var rows := {}
	for seat: Seat in seats.duplicate():  # a script may add or free agents
		if seat.is_due(_frame) and not (is_busy and _wants_server(seat)):
			rows[seat] = seat.look()
	var steps: Array[Row] = []
	for seat: Seat in rows:  # only now, so that nobody has seen another's action
		if rows[seat] and seat.is_due(_frame):
			_route(seat, rows[seat], steps)
	if steps or (_endings and _frame > _endings_due and has_server() and not is_busy):
		_step(steps)
	var session := _session  # which its own end must not free in mid-call
	if session and _stats:
		session.report(_stats)
	_stats.clear()
	if session:
		session.poll()
	if session and _launch.is_launched and not has_server():
		OS.delay_msec(2)  # a game that is free of the clock would race through the outage


func join(url: String, token: String, is_local: bool) -> void:
	if not _launch.is_launched:
		_close()
		_open(url, token, is_local, true)


func leave() -> void:
	if not _launch.is_launched:
		_close()


func has_server() -> bool:
	return _session != null and _session.link.is_welcomed


func report(stat: String, value: float, summary: int) -> void:
	if absf(value) <= Row.Contract.LARGEST:
		_stats.append({"name": stat, "value": value, "summary": summary})
	else:
		push_error("Sideline: The stat '%s' is %s, but must be a finite number." % [stat, value])


func report_mistake(node: Node, text: String) -> void:
	push_error("Sideline: %s %s" % [node.get_path(), text])
	if _launch.is_launched:
		_close()
		Engine.get_main_loop().quit(1)


func new_id() -> int:
	_last_id += 1
	return _last_id


## The first agent of a behavior gives it its spaces.
func squad_for(agent: SidelineAgent, spaces: Spaces) -> Squad:
	var key := [agent.behavior, agent.team]
	if not _squads.has(key):
		var kin := _squads.values().filter(func(s: Squad) -> bool: return s.behavior == key[0])
		var squad := Squad.new()
		squad.number = _squads.size()
		squad.behavior = agent.behavior
		squad.team = agent.team
		squad.spaces = kin[0].spaces if kin else spaces.copy()
		squad.founder = kin[0].founder if kin else str(agent.get_path())
		_squads[key] = squad
	return _squads[key]


func add_ending(row: Row, session: Object) -> void:
	if session == _session:
		_endings_due = _endings_due if _endings else _frame + ENDING_FRAMES
		_endings.append(row)


func _wants_server(seat: Seat) -> bool:
	return seat.agent.controller != SidelineAgent.Controller.MODEL


func _route(seat: Seat, row: Row, steps: Array[Row]) -> void:
	var session := _session if _wants_server(seat) else null
	if session:
		session.declare(row.squad)
	if session and session.serves(row.squad):
		seat.hand_over(row, session, true)
		if seat.agent:
			steps.append(row)
	elif row.is_outside():
		seat.hand_over(row, seat.agent, false)
	elif seat.agent.model:
		_models.play(seat, row)
	elif not _wants_server(seat):
		seat.fail("has Model as its controller, but no model.")
	if row.is_outside():
		row.play.call(row.action)


func _step(steps: Array[Row]) -> void:
	_ticks += 1
	var rows := _endings
	_endings = []
	rows.append_array(steps)
	for row in rows:
		row.tick = _ticks
	var session := _session
	if session:
		session.step(rows)


func _open(url: String, token: String, is_local: bool, is_realtime: bool) -> void:
	var hello := {
		"game_id": Crypto.new().generate_random_bytes(16).hex_encode(),
		"name": ProjectSettings.get_setting("application/config/name"),
		"inference_mode": int(is_local),
		"realtime": is_realtime,
		"plain_actors": is_local,
	}
	var kind: GDScript = Local if is_local else Remote
	_session = kind.new(url, token, hello)
	if is_local and Launch.flag("seed"):
		_session.random.seed = int(Launch.flag("seed"))
	_is_missed = false
	_session.link.received.connect(_hear)
	_session.link.lost.connect(_miss)
	_session.link.ended.connect(_end)


func _close() -> void:
	if _session:
		_session.close()
	_session = null
	_endings.clear()
	settings.set_time_scale(1.0)


func _hear(message: Dictionary) -> void:
	if message.has("welcome"):
		print("Sideline: Connected to %s." % _session.link.url)
		_is_missed = false
		settings.apply(message.welcome.get("settings", {}))
	elif message.has("settings"):
		settings.apply(message.settings)
	elif message.warning:
		push_warning("Sideline: %s" % message.warning)


func _miss(was_welcomed: bool) -> void:
	var url := _session.link.url
	if _launch.is_attached:
		_session.link.end("The command that launched this game has gone.")
	elif was_welcomed:
		print("Sideline: Lost the server at %s. Playing on, and connecting again." % url)
	elif not _is_missed:
		var advice := " To train, run: sideline serve --http-port 9901"
		print(
			"Sideline: No server at %s yet.%s" % [url, advice if url == Launch.EDITOR_URL else ""]
		)
	_is_missed = true


func _end(text: String, is_failure: bool) -> void:
	if is_failure:
		push_error("Sideline: %s" % text)
	else:
		print("Sideline: %s" % text)
	_close()
	if _launch.is_launched:
		Engine.get_main_loop().quit(int(is_failure))
