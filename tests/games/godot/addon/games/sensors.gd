extends SceneTree
## Each sensor rides a body, with a red coin two units ahead and a wall one unit to its right.

var _sensors := {}
var _frames := 0


func _initialize() -> void:
	var flat := _box_2d(StaticBody2D.new(), Vector2(100, 100), Color.TRANSPARENT)
	flat.rotation = PI / 2
	_box_2d(Area2D.new(), Vector2(100, 120), Color.RED).add_to_group("coins")
	_box_2d(StaticBody2D.new(), Vector2(90, 100), Color.BLUE)
	_add(flat, "rays_2d", SidelineRaySensor2D.new(), {"rays": 3, "length": 30})
	var grid := {"cells": Vector2i(5, 3), "cell_size": Vector2(10, 10)}
	_add(flat, "grid_2d", SidelineGridSensor2D.new(), grid)
	var view := {"size": Vector2i(10, 6), "view": Vector2(50, 30)}
	_add(flat, "camera_2d", SidelineCameraSensor2D.new(), view)

	var solid := _box_3d(StaticBody3D.new(), Vector3(5, 0, 5), Color.GREEN)
	solid.rotation.y = PI / 2
	_box_3d(Area3D.new(), Vector3(3, 0, 5), Color.RED).add_to_group("coins")
	_box_3d(StaticBody3D.new(), Vector3(5, 0, 4), Color.BLUE)
	_add(solid, "rays_3d", SidelineRaySensor3D.new(), {"rays": 3, "length": 3})
	_add(solid, "grid_3d", SidelineGridSensor3D.new(), {"cells": Vector3i(3, 1, 5)})
	_add(solid, "camera_3d", SidelineCameraSensor3D.new(), {"size": Vector2i(9, 7), "fov": 90})


func _physics_process(_delta: float) -> bool:
	_frames += 1
	if _frames < 3:
		return false
	var report := {}
	for name: String in _sensors:
		var value: Variant = _sensors[name].read()
		report[name] = Array(value.get_data() if value is Image else value)
	print("Report: ", JSON.stringify(report))
	return true


func _add(body: Node, name: String, sensor: Node, properties: Dictionary) -> void:
	sensor.name = name
	for property: String in properties:
		sensor.set(property, properties[property])
	sensor.set("groups", PackedStringArray(["coins"]))
	body.name = body.get_class()
	body.add_child(sensor)
	_sensors[name] = sensor


func _box_2d(body: Node2D, place: Vector2, color: Color) -> Node2D:
	var shape := CollisionShape2D.new()
	shape.shape = RectangleShape2D.new()
	shape.shape.size = Vector2(10, 10)
	var paint := ColorRect.new()
	paint.color = color
	paint.size = Vector2(10, 10)
	paint.position = Vector2(-5, -5)
	body.position = place
	body.add_child(shape)
	body.add_child(paint)
	root.add_child(body)
	return body


func _box_3d(body: Node3D, place: Vector3, color: Color) -> Node3D:
	var shape := CollisionShape3D.new()
	shape.shape = BoxShape3D.new()
	var paint := MeshInstance3D.new()
	paint.mesh = BoxMesh.new()
	paint.material_override = StandardMaterial3D.new()
	paint.material_override.shading_mode = BaseMaterial3D.SHADING_MODE_UNSHADED
	paint.material_override.albedo_color = color
	body.position = place
	body.add_child(shape)
	body.add_child(paint)
	root.add_child(body)
	return body
