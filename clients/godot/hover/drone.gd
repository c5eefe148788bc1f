# One agent. It has the methods of the plugin's AIController.
extends RigidBody2D

const RADIUS = 8.0
const REACH = 90.0  # how far from its room's middle a drone or a beacon starts
const THRUST = 600.0
const BRAKE = 5.5  # on top of the air's own damping
const FRAMES = 400  # in an episode
const GLOW = 60.0  # a frame pays in full at the beacon, and nothing from this far away

var policy_name = "Drone"
var beacon = Vector2.ZERO
var reward = 0.0
var done = false
var needs_reset = true

var _frame = 0


func _init():
	add_to_group("AGENT")
	lock_rotation = true
	can_sleep = false
	var hull = CollisionShape2D.new()
	hull.shape = CircleShape2D.new()
	hull.shape.radius = RADIUS
	add_child(hull)


func get_obs_space():
	return {"obs": {"space": "box", "size": [7]}}


func get_action_space():
	return {
		"thrust": {"action_type": "continuous", "size": 2},
		"brake": {"action_type": "discrete", "size": 2},
	}


func get_obs():
	var to_beacon = (beacon - position) / REACH
	var speed = linear_velocity / 200.0
	var place = position / REACH
	# The protocol cannot tell a time limit from a true ending, so the agent is shown the clock.
	var time_left = 1.0 - float(_frame) / FRAMES
	return {"obs": [to_beacon.x, to_beacon.y, speed.x, speed.y, place.x, place.y, time_left]}


func get_info():
	return {}


func set_action(action):
	constant_force = Vector2(action["thrust"][0], action["thrust"][1]) * THRUST
	linear_damp = BRAKE if action["brake"] == 1 else 0.0


func _integrate_forces(state):
	if not needs_reset:
		_frame += 1
		var distance = state.transform.origin.distance_to(get_parent().position + beacon)
		reward += max(0.0, 1.0 - distance / GLOW) * 100.0 / FRAMES
		if _frame < FRAMES:
			return
		done = true
	needs_reset = false
	_frame = 0
	beacon = _anywhere()
	state.transform.origin = get_parent().position + _anywhere()
	state.linear_velocity = Vector2.ZERO


func _anywhere():
	return Vector2(randf_range(-REACH, REACH), randf_range(-REACH, REACH))
