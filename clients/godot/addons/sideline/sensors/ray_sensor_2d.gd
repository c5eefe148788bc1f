@tool
class_name SidelineRaySensor2D
extends Node2D
## A fan of rays around this node's X axis. Put [method read] in an agent's observations.

const _Hits := preload("hits.gd")

@export_range(1, 64, 1, "or_greater") var rays := 9
## The angle between the outermost rays. With 360, they go all the way round.
@export_range(0, 360, 1, "suffix:°") var spread := 180.0
@export_range(1, 2000, 1, "or_greater", "suffix:px") var length := 200.0
## Groups of nodes to tell apart, such as "walls" and "coins".
@export var groups := PackedStringArray()
@export_flags_2d_physics var collision_mask := 1
@export var collide_with_areas := true


func _ready() -> void:
	set_process(Engine.is_editor_hint() or get_tree().debug_collisions_hint)


func _process(_delta: float) -> void:
	queue_redraw()


func _draw() -> void:
	for angle in _Hits.angles(rays, spread) if is_processing() else PackedFloat32Array():
		draw_line(Vector2.ZERO, Vector2.from_angle(angle) * length, Color(Color.GOLD, 0.6))


## For each ray: how near its hit is, from 0 (none) to 1 (touching), and a 0 or 1 for each group.
func read() -> PackedFloat32Array:
	var space := get_world_2d().direct_space_state
	var query := PhysicsRayQueryParameters2D.create(
		global_position, global_position, collision_mask, _Hits.carrier(self)
	)
	query.collide_with_areas = collide_with_areas
	var numbers := PackedFloat32Array()
	for angle in _Hits.angles(rays, spread):
		query.to = to_global(Vector2.from_angle(angle) * length)
		var hit := space.intersect_ray(query)
		var nearness := 1.0 - to_local(hit.position).length() / length if hit else 0.0
		_Hits.append(numbers, nearness, [hit] if hit else [], groups)
	return numbers
