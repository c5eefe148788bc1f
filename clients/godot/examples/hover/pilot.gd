extends SidelineAgent
## Flies the drone that is its parent to a beacon, and holds it there against gravity.

const REACH := 90.0  # how far from its room's middle a drone or a beacon starts
const THRUST := 600.0
const BRAKE := 5.5  # on top of the air's own damping
const GLOW := 60.0  # a frame pays in full at the beacon, and nothing from this far away

@export var beacon: Node2D

@onready var _drone: RigidBody2D = get_parent()


func _actions() -> Dictionary:
	return {"thrust": continuous(2), "brake": discrete(2)}


func _observe() -> Dictionary:
	return {
		"to_beacon": (beacon.position - _drone.position) / REACH,
		"velocity": _drone.linear_velocity / 200.0,
		"place": _drone.position / REACH,
	}


func _act(action: Dictionary) -> void:
	_drone.constant_force = action.thrust * THRUST
	_drone.linear_damp = BRAKE if action.brake == 1 else 0.0


func _begin_episode() -> void:
	var reach := Sideline.parameter("reach", REACH)
	beacon.position = Vector2(randf_range(-reach, reach), randf_range(-reach, reach))
	_drone.position = Vector2(randf_range(-reach, reach), randf_range(-reach, reach))
	_drone.linear_velocity = Vector2.ZERO
	_drone.constant_force = -_drone.get_gravity()


func _player_action() -> Dictionary:
	var thrust := Input.get_vector("ui_left", "ui_right", "ui_up", "ui_down")
	return {"thrust": thrust, "brake": Input.is_action_pressed("ui_accept")}


func _physics_process(_delta: float) -> void:
	# A whole episode at the beacon pays 100.
	add_reward(closeness() * 100.0 / (max_steps * decision_period))


func closeness() -> float:
	return maxf(0.0, 1.0 - _drone.position.distance_to(beacon.position) / GLOW)
