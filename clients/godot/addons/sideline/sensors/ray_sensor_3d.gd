@tool
class_name SidelineRaySensor3D
extends Node3D
## A level fan of rays around this node's -Z axis. Put [method read] in an agent's observations.
##
## To look up or down too, add another and tilt it.

const _Hits := preload("hits.gd")

@export_range(1, 64, 1, "or_greater") var rays := 9
## The angle between the outermost rays. With 360, they go all the way round.
@export_range(0, 360, 1, "suffix:°") var spread := 180.0
@export_range(0.1, 100, 0.1, "or_greater", "suffix:m") var length := 10.0
## Groups of nodes to tell apart, such as "walls" and "coins".
@export var groups := PackedStringArray()
@export_flags_3d_physics var collision_mask := 1
@export var collide_with_areas := true

var _lines: ImmediateMesh


func _ready() -> void:
	set_process(Engine.is_editor_hint() or get_tree().debug_collisions_hint)


func _process(_delta: float) -> void:
	if not _lines:
		_lines = ImmediateMesh.new()
		var drawing := MeshInstance3D.new()
		drawing.mesh = _lines
		add_child(drawing, false, INTERNAL_MODE_BACK)
	_lines.clear_surfaces()
	_lines.surface_begin(Mesh.PRIMITIVE_LINES)
	for angle in _Hits.angles(rays, spread):
		_lines.surface_add_vertex(Vector3.ZERO)
		_lines.surface_add_vertex(_tip(angle))
	_lines.surface_end()


## For each ray: how near its hit is, from 0 (none) to 1 (touching), and a 0 or 1 for each group.
func read() -> PackedFloat32Array:
	var space := get_world_3d().direct_space_state
	var query := PhysicsRayQueryParameters3D.create(
		global_position, global_position, collision_mask, _Hits.carrier(self)
	)
	query.collide_with_areas = collide_with_areas
	var numbers := PackedFloat32Array()
	for angle in _Hits.angles(rays, spread):
		query.to = to_global(_tip(angle))
		var hit := space.intersect_ray(query)
		var nearness := 1.0 - to_local(hit.position).length() / length if hit else 0.0
		_Hits.append(numbers, nearness, [hit] if hit else [], groups)
	return numbers


func _tip(angle: float) -> Vector3:
	return Vector3.FORWARD.rotated(Vector3.DOWN, angle) * length
