extends SceneTree
## One agent for each thing that an agent can do. Their episodes are the same whatever they choose.


class Counter:
	extends SidelineAgent
	var age := 0

	func _init(named: String) -> void:
		behavior = named
		decision_period = 2

	func _actions() -> Dictionary:
		return {"turn": continuous(), "pick": discrete(3)}

	func _observe() -> Dictionary:
		return {"age": age, "wind": Sideline.parameter("wind", -1.0), "odd": one_of(age % 2, 2)}

	func _begin_episode() -> void:
		age = 0

	func _act(_action: Dictionary) -> void:
		age += 1
		add_reward(1.0)


class Walker:
	extends Counter

	func _forbidden() -> Dictionary:
		return {"pick": [age % 3]}

	func _act(action: Dictionary) -> void:
		Sideline.report("trespasses", float(action.pick == age % 3), Sideline.Summary.SUM)
		super(action)
		if get_index() == 0:
			add_group_reward(0.5)


class Mayfly:
	extends Counter
	var dies := true

	func _act(action: Dictionary) -> void:
		if age == 1 and dies:
			end_episode()  # before its last reward, which must count all the same
		super(action)
		if age == 2:
			queue_free()
			var heir := Mayfly.new(behavior)
			heir.dies = not dies
			add_sibling(heir)


class Pupil:
	extends Counter

	func _player_action() -> Dictionary:
		return {"turn": 7.0, "pick": 2}

	func _act(action: Dictionary) -> void:
		super(action)
		controller = Controller.PLAYER if age % 2 else Controller.AUTO


var _thinker := Counter.new("Thinker")
var _frames := 0


func _initialize() -> void:
	for team in 2:
		var group := Node.new()
		for _member in 2:
			var walker := Walker.new("Walker")
			walker.max_steps = 3
			walker.team = team
			walker.group = group
			group.add_child(walker)
		root.add_child(group)
	_thinker.decision_period = 0
	_thinker.max_steps = 2
	var pupil := Pupil.new("Pupil")
	pupil.max_steps = 4
	for agent: Node in [_thinker, pupil, Mayfly.new("Mayfly")]:
		root.add_child(agent)


func _physics_process(_delta: float) -> bool:
	_frames += 1
	if _frames % 6 == 1:
		_thinker.request_decision()
	return false
