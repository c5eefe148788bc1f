extends RefCounted
## What the server's config asks of the game: its parameters, and its speed.

var _parameters := {}
var _samplers := {}
var _time_scale := 1.0
var _own_ticks := Engine.physics_ticks_per_second
var _own_most_steps := Engine.max_physics_steps_per_frame


## Takes the contract's `Settings`, which replace the ones before.
func apply(settings: Dictionary) -> void:
	_parameters = _to_map(settings.get("parameters", []))
	_samplers = _to_map(settings.get("samplers", []))
	set_time_scale(_to_map(settings.get("engine", [])).get("time_scale", 1.0))


func parameter(name: String, default: float) -> float:
	if _samplers.get(name):
		return _draw(_samplers[name])
	return _parameters.get(name, default)


## The ticks rise with it, so that a physics frame stands for as much time as in the shipped game.
func set_time_scale(scale: float) -> void:
	if scale == _time_scale or not (scale > 0.0 and is_finite(scale)):
		return
	_time_scale = scale
	Engine.physics_ticks_per_second = maxi(roundi(_own_ticks * scale), 1)
	Engine.time_scale = float(Engine.physics_ticks_per_second) / _own_ticks
	Engine.max_physics_steps_per_frame = ceili(_own_most_steps * maxf(scale, 1.0))


static func _to_map(entries: Array) -> Dictionary:
	var map := {}
	for entry: Dictionary in entries:
		map[entry.key] = entry.get("value")
	return map


static func _draw(sampler: Dictionary) -> float:
	var ends: Array = sampler.ranges
	if ends.size() < 2:
		return randfn(sampler.mean, sampler.deviation)
	var lengths := PackedFloat32Array()
	for at in range(1, ends.size(), 2):
		lengths.append(maxf(ends[at] - ends[at - 1], 1e-30))  # ranges of one point are drawn evenly
	var random := RandomNumberGenerator.new()
	random.seed = randi()
	var chosen := 2 * random.rand_weighted(lengths)
	return randf_range(ends[chosen], ends[chosen + 1])
