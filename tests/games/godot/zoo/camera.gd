# The zoo in Godot 4, seen through a viewport as the plugin's camera sensors see.
extends "res://zoo.gd"

var _viewport := SubViewport.new()


func _enter_tree():
	super()
	var sprite := Sprite2D.new()
	sprite.texture = ImageTexture.create_from_image(_image)
	sprite.centered = false
	_viewport.size = _image.get_size()
	_viewport.render_target_update_mode = SubViewport.UPDATE_ALWAYS
	_viewport.add_child(sprite)
	add_child(_viewport)


func pixels():
	return _viewport.get_texture().get_image().get_data().hex_encode()
