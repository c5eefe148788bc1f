extends SceneTree
## The conformance check's echo game, played by real agents.

const TICKS := 12


class Echo:
	extends SidelineAgent
	signal acted

	var id: int
	var length: int
	var is_limited: bool
	var age := 0
	var played := Vector3.ZERO

	func _init(side: int, number: int, last_age: int, truncates: bool) -> void:
		behavior = "Echo"
		decision_period = 1
		team = side
		id = number
		length = last_age
		is_limited = truncates

	func _actions() -> Dictionary:
		return {"move": continuous(2), "jump": discrete(3)}

	func _observe() -> Dictionary:
		return {"played": played, "age": one_of(age, 4)}

	func _begin_episode() -> void:
		_sideline_seat._id = id  # the check names its agents, which a game has no need to do
		age = 0

	func _act(action: Dictionary) -> void:
		played = Vector3(action.move.x, action.move.y, action.jump)
		add_reward(played.x)
		age += 1
		if age == length:
			(truncate_episode if is_limited else end_episode).call()
		acted.emit()


var _ticks := 0


func _initialize() -> void:
	for agent: Echo in [
		Echo.new(0, 7, 2, false), Echo.new(0, 1 << 40, 3, true), Echo.new(1, 7, 3, false)
	]:
		root.add_child(agent)
	root.get_child(0).acted.connect(_count)


func _count() -> void:
	_ticks += 1
	if _ticks == TICKS:
		quit()
