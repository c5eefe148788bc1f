extends StaticBody2D
## Draws one room. A click takes its drone over, and another gives it back.

const Pilot := preload("pilot.gd")

const INSIDE := Rect2(-112, -112, 224, 224)
const GOLD := Color("ffc857")
const SKY := Color("7fd8ff")
const PINK := Color("ff7eb6")
const TRAIL_FRAMES := 24

var _wall := StyleBoxFlat.new()
var _trail := PackedVector2Array()
var _tilt := 0.0

@onready var _drone: RigidBody2D = $Drone
@onready var _pilot: Pilot = $Drone/Pilot


func _ready() -> void:
	_wall.bg_color = Color("18213b")
	_wall.border_color = Color("2c3a63")
	_wall.set_border_width_all(3)
	_wall.set_corner_radius_all(16)
	set_process(DisplayServer.get_name() != "headless")
	visible = is_processing()


func _unhandled_input(event: InputEvent) -> void:
	var is_click := event is InputEventMouseButton and event.is_pressed()
	if is_click and INSIDE.has_point(get_local_mouse_position()):
		_pilot.controller = Pilot.Controller.AUTO if _is_taken() else Pilot.Controller.PLAYER


func _process(_delta: float) -> void:
	if _trail and _trail[-1].distance_to(_drone.position) > 40:
		_trail.clear()
	_trail.append(_drone.position)
	_trail = _trail.slice(-TRAIL_FRAMES)
	_tilt = lerpf(_tilt, 0.6 * _drone.constant_force.x / Pilot.THRUST, 0.2)
	queue_redraw()


func _draw() -> void:
	var paint := PINK if _is_taken() else SKY
	draw_style_box(_wall, INSIDE.grow(10))
	for ring in 6:
		var glow := Color(GOLD, 0.02 + 0.05 * _pilot.closeness())
		draw_circle(_pilot.beacon.position, 30.0 - 4 * ring, glow, true, -1, true)
	draw_circle(_pilot.beacon.position, 5, GOLD, true, -1, true)
	for index in _trail.size():
		var age := float(index) / TRAIL_FRAMES
		draw_circle(_trail[index], 1 + 3 * age, Color(paint, 0.25 * age), true, -1, true)
	draw_set_transform(_drone.position, _tilt)
	var lift := clampf(-_drone.constant_force.y / Pilot.THRUST, 0.0, 1.0)
	for side: float in [-15.0, 15.0]:
		var tip := Vector2(side, 8 + 22 * lift)
		draw_colored_polygon([Vector2(side - 4, 2), Vector2(side + 4, 2), tip], Color(paint, 0.3))
		draw_line(Vector2.ZERO, Vector2(side, -3), paint.darkened(0.25), 3, true)
		draw_line(Vector2(side, 0), Vector2(side, -8), paint.darkened(0.25), 3, true)
		draw_line(Vector2(side - 8, -9), Vector2(side + 8, -9), Color.WHITE, 2, true)
	draw_circle(Vector2.ZERO, 9, paint, true, -1, true)
	draw_circle(Vector2(0, -1), 4, _wall.bg_color, true, -1, true)


func _is_taken() -> bool:
	return _pilot.controller == Pilot.Controller.PLAYER
