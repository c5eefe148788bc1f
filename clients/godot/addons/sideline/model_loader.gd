@tool
class_name SidelineModelLoader
extends ResourceFormatLoader
## Makes each [code].plain[/code] file a [SidelineModel], so that the editor shows it and an export
## includes it. Godot finds this class by itself.


func _get_recognized_extensions() -> PackedStringArray:
	return ["plain"]


func _handles_type(type: StringName) -> bool:
	return type == &"Resource"


func _get_resource_type(path: String) -> String:
	return "Resource" if path.get_extension() == "plain" else ""


func _get_resource_script_class(path: String) -> String:
	return "SidelineModel" if path.get_extension() == "plain" else ""


func _load(path: String, _original: String, _use_threads: bool, _cache_mode: int) -> Variant:
	if not FileAccess.file_exists(path):
		return ERR_FILE_NOT_FOUND
	var model := SidelineModel.new()
	model.bytes = FileAccess.get_file_as_bytes(path)
	return model
