extends Node2D
## Draws the table that is its parent.

const Table := preload("table.gd")

const TEAMS: Array[Color] = [Color("7fd8ff"), Color("ff7eb6")]
const GOLD := Color("ffc857")
const LINE := Color("2c3a63")
const TRAIL_FRAMES := 14

var _board := StyleBoxFlat.new()
var _trail := PackedVector2Array()

@onready var _table: Table = get_parent()


func _ready() -> void:
	_board.bg_color = Color("18213b")
	_board.border_color = Color("3d4f85")
	_board.set_border_width_all(8)
	_board.set_corner_radius_all(24)
	_board.shadow_color = Color(0, 0, 0, 0.35)
	_board.shadow_size = 14
	_table.scored.connect(func(_team: int) -> void: _trail.clear())
	set_process(DisplayServer.get_name() != "headless")
	visible = is_processing()


func _process(_delta: float) -> void:
	_trail.append(_table.puck)
	_trail = _trail.slice(-TRAIL_FRAMES)
	queue_redraw()


func _draw() -> void:
	var half := Table.HALF
	draw_style_box(_board, Rect2(-half, 2 * half).grow(8))
	draw_line(Vector2(0, -half.y), Vector2(0, half.y), LINE, 3)
	_disc(Vector2.ZERO, 56, _board.bg_color)
	draw_circle(Vector2.ZERO, 56, LINE, false, 3, true)
	for mallet in _table.mallets:
		var paint := TEAMS[mallet.team]
		var goal := mallet.mirrored(Vector2(-half.x, 0))
		var from := PI * (mallet.team - 0.5)
		draw_arc(goal, Table.GOAL, from, from + PI, 48, Color(paint, 0.25), 3, true)
		var mouth := goal + mallet.mirrored(Vector2(-4, 0))
		draw_line(mouth + Vector2(0, Table.GOAL), mouth - Vector2(0, Table.GOAL), paint, 8)
	for index in _trail.size():
		var age := float(index) / TRAIL_FRAMES
		_disc(_trail[index], Table.PUCK * (0.4 + 0.6 * age), Color(GOLD, 0.16 * age))
	_disc(_table.puck, Table.PUCK, GOLD)
	_disc(_table.puck, Table.PUCK - 6, GOLD.darkened(0.15))
	for mallet in _table.mallets:
		var paint := TEAMS[mallet.team]
		_disc(mallet.position + Vector2(2, 4), Table.MALLET, Color(0, 0, 0, 0.3))
		_disc(mallet.position, Table.MALLET, paint)
		_disc(mallet.position, Table.MALLET - 6, paint.darkened(0.3))
		_disc(mallet.position, Table.MALLET - 15, paint.lightened(0.4))


func _disc(middle: Vector2, radius: float, color: Color) -> void:
	draw_circle(middle, radius, color, true, -1, true)
