# Hover: drones in walled rooms fly to a beacon, and hold there against gravity.
extends Node2D

const Drone = preload("res://drone.gd")
const ROOMS_ACROSS = 4
const ROOM = 256.0


func _enter_tree():
	for index in range(ROOMS_ACROSS * ROOMS_ACROSS):
		var room = _make_room()
		var cell = Vector2(index % ROOMS_ACROSS, floor(float(index) / ROOMS_ACROSS))
		room.position = (cell + Vector2(0.5, 0.5)) * ROOM
		room.add_child(Drone.new())
		add_child(room)


func _make_room():
	var room = StaticBody2D.new()
	for side in [Vector2.LEFT, Vector2.RIGHT, Vector2.UP, Vector2.DOWN]:
		var wall = CollisionShape2D.new()
		wall.shape = RectangleShape2D.new()
		wall.shape.size = Vector2(16, ROOM)
		wall.position = side * (ROOM / 2 - 8)
		wall.rotation = side.angle()
		room.add_child(wall)
	return room


func _process(_delta):
	queue_redraw()


func _draw():
	for drone in get_tree().get_nodes_in_group("AGENT"):
		var middle = drone.get_parent().position
		var inside = Vector2.ONE * (ROOM - 32)
		draw_rect(Rect2(middle - inside / 2, inside), Color.BLACK)
		draw_circle(middle + drone.beacon, Drone.RADIUS / 2, Color.GOLD)
		draw_circle(drone.global_position, Drone.RADIUS, Color.SKY_BLUE)
