extends Node2D
## The rules of air hockey. An episode is one rally.

signal scored(team: int)

const Mallet := preload("mallet.gd")

const HALF := Vector2(320, 190)
const GOAL := 85.0  # half of its mouth
const PUCK := 16.0
const MALLET := 27.0
const FASTEST := 800.0
const STALL_FRAMES := 240  # for which a side may keep the puck, before it loses the rally
const RALLY_FRAMES := 1200
## For the puck's speed as it crosses the middle. A beginner seldom scores, but can earn this.
const SHOT_REWARD := 0.1

var puck := Vector2.ZERO
var puck_velocity := Vector2.ZERO

var _frames := 0
var _frames_on_side := 0

@onready var mallets: Array[Mallet] = [$Left, $Right]


func _ready() -> void:
	serve()


func _physics_process(delta: float) -> void:
	var side := int(puck.x > 0)
	for mallet in mallets:
		_move(mallet, delta)
	_slide(delta)
	_frames += 1
	_frames_on_side += 1
	if side != int(puck.x > 0):
		_frames_on_side = 0
		mallets[side].add_reward(SHOT_REWARD * absf(puck_velocity.x) / FASTEST)
	elif absf(puck.x) > HALF.x + PUCK or _frames_on_side > STALL_FRAMES:
		_award(1 - side)
	elif _frames > RALLY_FRAMES:
		restart()


func restart() -> void:
	for mallet in mallets:
		mallet.truncate_episode()
	serve()


func serve() -> void:
	var side: float = [-1.0, 1.0].pick_random()
	puck = Vector2(side * 30, randf_range(-0.6, 0.6) * HALF.y)
	puck_velocity = Vector2(side * randf_range(40, 120), randf_range(-80, 80))
	_frames = 0
	_frames_on_side = 0


func _award(winner: int) -> void:
	Sideline.report("rally_seconds", _frames / 60.0)
	for mallet in mallets:
		mallet.add_reward(1.0 if mallet.team == winner else -1.0)
		mallet.end_episode()
	scored.emit(winner)
	serve()


func _move(mallet: Mallet, delta: float) -> void:
	mallet.velocity = mallet.velocity.lerp(mallet.steering, 0.25)
	var wanted := mallet.mirrored(mallet.position + mallet.velocity * delta)
	var corner := HALF - Vector2.ONE * MALLET
	var reached := mallet.mirrored(wanted.clamp(-corner, Vector2(-MALLET, corner.y)))
	mallet.velocity = (reached - mallet.position) / delta
	mallet.position = reached
	if reached.distance_to(puck) < PUCK + MALLET:
		var normal := reached.direction_to(puck)
		puck = reached + normal * (PUCK + MALLET)
		puck_velocity += 1.9 * maxf((mallet.velocity - puck_velocity).dot(normal), 0.0) * normal


func _slide(delta: float) -> void:
	puck_velocity = puck_velocity.limit_length(FASTEST) * 0.996
	puck += puck_velocity * delta
	var edge := HALF - Vector2.ONE * PUCK
	for axis in 2:
		var is_open := axis == Vector2.AXIS_X and absf(puck.y) < GOAL
		if absf(puck[axis]) > edge[axis] and not is_open:
			puck[axis] = signf(puck[axis]) * edge[axis]
			puck_velocity[axis] = -0.9 * signf(puck[axis]) * absf(puck_velocity[axis])
