extends SceneTree
## An agent for each mistake, and one that makes none and so plays on.


class Sloppy:
	extends SidelineAgent
	var does: Variant = {"push": continuous(2), "pick": discrete(2)}
	var sees: Array[Dictionary] = [{"rays": [1, 2]}]
	var forbids := {}
	var chooses := {"push": Vector2.ZERO, "pick": 0}
	var earns := 0.0
	var mood := 0.0
	var steps := 0
	var body: Node = self

	@warning_ignore("untyped_declaration")
	func _actions():
		return does

	func _observe() -> Dictionary:
		return sees[mini(steps, sees.size() - 1)]

	func _forbidden() -> Dictionary:
		return forbids

	func _player_action() -> Dictionary:
		return chooses

	func _act(_action: Dictionary) -> void:
		steps += 1
		add_reward(earns)
		Sideline.report("mood", mood)
		body.set_process(false)


func _initialize() -> void:
	var hover: SidelineModel = load("res://examples/hover/drone.plain")
	var cut := SidelineModel.new()
	cut.bytes = hover.bytes.slice(0, -4)
	var growing: Array[Dictionary] = [{"rays": [1, 2]}, {"rays": [1, 2, 3]}]
	var mistakes := {
		"Fine": {},
		"Grows": {"sees": growing},
		"Differs": {"sees": growing.slice(1), "behavior": "Fine"},
		"Blind": {"sees": Array([{}], TYPE_DICTIONARY, "", null)},
		"Unreal": {"sees": Array([{"rays": Vector2(1, NAN)}], TYPE_DICTIONARY, "", null)},
		"Wordy": {"sees": Array([{"rays": [1, "far"]}], TYPE_DICTIONARY, "", null)},
		"Idle": {"does": {}},
		"Listed": {"does": [2]},
		"Vague": {"does": {"push": 2}},
		"Stuck": {"forbids": {"pick": [0, 1]}},
		"Misspelt": {"forbids": {"pock": [0]}},
		"Wild": {"chooses": {"push": Vector2.ZERO, "pick": 2}},
		"Greedy": {"earns": INF},
		"Empty": {"controller": SidelineAgent.Controller.MODEL},
		"Foreign": {"controller": SidelineAgent.Controller.MODEL, "model": hover},
		"Cut": {"controller": SidelineAgent.Controller.MODEL, "model": cut},
	}
	var chosen := Array(OS.get_cmdline_user_args())
	var names := chosen if chosen else mistakes.keys()
	# These play on, and so come only on request.
	mistakes.merge({"Bodiless": {"body": null}, "Moody": {"mood": NAN}})
	for name: String in names:
		var agent := Sloppy.new()
		agent.name = name
		agent.behavior = name
		agent.controller = SidelineAgent.Controller.PLAYER
		for property: String in mistakes[name]:
			agent.set(property, mistakes[name][property])
		root.add_child(agent)


func _physics_process(_delta: float) -> bool:
	if root.has_node("Fine") and root.get_node("Fine").steps == 5:
		print("Fine has played on.")
		return true
	return false
