@tool
class_name SidelineGridSensor2D
extends Node2D
## A grid of cells, centred on this node. Put [method read] in an agent's observations.

const _Hits := preload("hits.gd")
const _INSET := 0.98  # so that a tile which only touches a cell's edge is not in it

@export var cells := Vector2i(7, 7)
@export var cell_size := Vector2(32, 32)
## Groups of nodes to tell apart, such as "walls" and "coins".
@export var groups := PackedStringArray()
@export_flags_2d_physics var collision_mask := 1
@export var collide_with_areas := true

var _cell := RectangleShape2D.new()


func _ready() -> void:
	set_process(Engine.is_editor_hint() or get_tree().debug_collisions_hint)


func _process(_delta: float) -> void:
	queue_redraw()


func _draw() -> void:
	for middle in _middles() if is_processing() else PackedVector2Array():
		draw_rect(Rect2(middle - cell_size / 2, cell_size), Color(Color.GOLD, 0.6), false)


## For each cell, row by row from the top: 1 if anything is in it, and a 0 or 1 for each group.
func read() -> PackedFloat32Array:
	var space := get_world_2d().direct_space_state
	var query := PhysicsShapeQueryParameters2D.new()
	_cell.size = cell_size * _INSET
	query.shape = _cell
	query.collision_mask = collision_mask
	query.collide_with_areas = collide_with_areas
	query.exclude = _Hits.carrier(self)
	var numbers := PackedFloat32Array()
	for middle in _middles():
		query.transform = global_transform.translated_local(middle)
		_Hits.append(numbers, 1.0, space.intersect_shape(query), groups)
	return numbers


func _middles() -> PackedVector2Array:
	var middles := PackedVector2Array()
	for y in cells.y:
		for x in cells.x:
			middles.append((Vector2(x + 0.5, y + 0.5) - cells / 2.0) * cell_size)
	return middles
