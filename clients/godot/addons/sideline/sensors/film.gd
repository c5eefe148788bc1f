extends SubViewport
## What the camera sensors share: a viewport that is drawn when it is read, and not with the window.

## The camera must take its place now.
signal exposing

const Director := preload("../acting/director.gd")
const GROUP := &"_sideline_films"

var _drawn_in := -1  # a physics frame
var _has_complained := false


func _init() -> void:
	render_target_update_mode = UPDATE_DISABLED
	physics_interpolation_mode = PHYSICS_INTERPOLATION_MODE_OFF
	add_to_group(GROUP)


func expose() -> void:
	exposing.emit()
	render_target_update_mode = UPDATE_ONCE
	_drawn_in = Engine.get_physics_frames()


func develop(grayscale: bool) -> Image:
	var format := Image.FORMAT_L8 if grayscale else Image.FORMAT_RGB8
	if DisplayServer.get_name() == "headless":
		if not _has_complained:
			var text := "is a camera, but a headless game draws nothing. Give it a window: --render."
			Director.current().report_mistake(get_parent(), text)
		_has_complained = true
		return Image.create_empty(size.x, size.y, false, format)
	if _drawn_in != Engine.get_physics_frames():
		get_tree().call_group(GROUP, &"expose")  # one drawing serves every camera
		RenderingServer.force_draw(false)
	var image := get_texture().get_image()
	image.convert(format)
	return image
