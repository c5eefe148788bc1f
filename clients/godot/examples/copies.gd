extends Node2D
## Lays out copies of a scene in a grid, and fits them to the window. More agents learn faster.

@export var scene: PackedScene
@export var grid := Vector2i(4, 4)
@export var spacing := Vector2(256, 256)


func _ready() -> void:
	for y in grid.y:
		for x in grid.x:
			var copy: Node2D = scene.instantiate()
			copy.position = (Vector2(x + 0.5, y + 0.5) - grid / 2.0) * spacing
			add_child(copy, true)
	var camera := Camera2D.new()
	var zoom := get_viewport_rect().size / (Vector2(grid) * spacing)
	camera.zoom = Vector2.ONE * minf(zoom.x, zoom.y) * 0.98
	add_child(camera)
