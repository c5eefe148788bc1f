class_name SidelineCameraSensor2D
extends Node2D
## A small picture of the world around this node. Put [method read] in an agent's observations.

const _Film := preload("film.gd")

## Of the picture, in pixels.
@export var size := Vector2i(64, 64)
## How much of the world it shows, centred on this node and turning with it.
@export var view := Vector2(512, 512)
@export var grayscale := false
## The visibility layers that it sees.
@export_flags_2d_render var cull_mask := 0xFFFF_FFFF

var _film := _Film.new()


func _init() -> void:
	_film.disable_3d = true
	_film.exposing.connect(_aim)
	add_child(_film, false, INTERNAL_MODE_BACK)


func read() -> Image:
	_film.size = size
	return _film.develop(grayscale)


func _aim() -> void:
	_film.size = size
	if _film.world_2d != get_world_2d():
		_film.world_2d = get_world_2d()
	_film.canvas_cull_mask = cull_mask
	var to_pixels := Transform2D(0.0, Vector2(size) / view, 0.0, size / 2.0)
	_film.canvas_transform = to_pixels * global_transform.affine_inverse()
