class_name SidelineCameraSensor3D
extends Node3D
## A small picture along this node's -Z axis. Put [method read] in an agent's observations.

const _Film := preload("film.gd")

## Of the picture, in pixels.
@export var size := Vector2i(64, 64)
@export_range(1, 179, 1, "suffix:°") var fov := 75.0
@export var grayscale := false
## The render layers that it sees.
@export_flags_3d_render var cull_mask := 0xF_FFFF

var _film := _Film.new()
var _camera := Camera3D.new()


func _init() -> void:
	_film.exposing.connect(_aim)
	_film.add_child(_camera)
	add_child(_film, false, INTERNAL_MODE_BACK)


func read() -> Image:
	_film.size = size
	return _film.develop(grayscale)


func _aim() -> void:
	_film.size = size
	_camera.fov = fov
	_camera.cull_mask = cull_mask
	_camera.global_transform = global_transform
	_camera.force_update_transform()
