class_name SidelineGridSensor3D
extends Node3D
## A block of cells, centred on this node. Put [method read] in an agent's observations.

const _Hits := preload("hits.gd")
const _INSET := 0.98  # so that a floor which only touches a cell's face is not in it

@export var cells := Vector3i(7, 1, 7)
@export var cell_size := Vector3.ONE
## Groups of nodes to tell apart, such as "walls" and "coins".
@export var groups := PackedStringArray()
@export_flags_3d_physics var collision_mask := 1
@export var collide_with_areas := true

var _cell := BoxShape3D.new()


## For each cell, by Y, then Z, then X: 1 if anything is in it, and a 0 or 1 for each group.
func read() -> PackedFloat32Array:
	var space := get_world_3d().direct_space_state
	var query := PhysicsShapeQueryParameters3D.new()
	_cell.size = cell_size * _INSET
	query.shape = _cell
	query.collision_mask = collision_mask
	query.collide_with_areas = collide_with_areas
	query.exclude = _Hits.carrier(self)
	var numbers := PackedFloat32Array()
	for y in cells.y:
		for z in cells.z:
			for x in cells.x:
				var middle := (Vector3(x + 0.5, y + 0.5, z + 0.5) - cells / 2.0) * cell_size
				query.transform = global_transform.translated_local(middle)
				_Hits.append(numbers, 1.0, space.intersect_shape(query), groups)
	return numbers
