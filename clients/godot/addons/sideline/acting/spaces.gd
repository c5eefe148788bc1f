extends RefCounted
## What a behavior sees and does, and how a script's dictionaries become the contract's numbers.
##
## A method that meets a mistake sets `fault`, to the rest of a sentence about the agent.

const Contract := preload("../protocol/contract.gd")

const CHANNELS := {
	Image.FORMAT_L8: 1, Image.FORMAT_LA8: 2, Image.FORMAT_RGB8: 3, Image.FORMAT_RGBA8: 4
}
const SIDES := {
	TYPE_VECTOR2: 2,
	TYPE_VECTOR2I: 2,
	TYPE_VECTOR3: 3,
	TYPE_VECTOR3I: 3,
	TYPE_VECTOR4: 4,
	TYPE_VECTOR4I: 4,
	TYPE_QUATERNION: 4,
	TYPE_COLOR: 4,
}
const DEEPEST := 8  # of arrays within arrays

var fault := ""
## Leaves, as in the contract. The observations are those of the last `pack`.
var observations: Array[Dictionary] = []
var actions: Array[Dictionary] = []
## How many numbers an action has.
var width := 0
## The size of each discrete action.
var branches := PackedInt32Array()

var _declared: Dictionary


class Action:
	var is_continuous: bool
	var size: int

	func _init(continuous: bool, count: int) -> void:
		is_continuous = continuous
		size = count


class Choice:
	var index: int
	var count: int

	func _init(chosen: int, among: int) -> void:
		index = chosen
		count = among


func _init(declared: Dictionary) -> void:
	_declared = declared
	if not declared:
		fault = 'has no actions. Return some from _actions(), such as {"move": continuous(2)}.'
	for name: Variant in declared:
		var action: Variant = declared[name]
		if not (action is Action and action.size >= 1):
			fault = "must give the action '%s' as continuous(N) or discrete(N), N >= 1." % [name]
		elif action.is_continuous:
			actions.append({"name": str(name), "shape": [action.size], "low": [-1], "high": [1]})
			width += action.size
		else:
			actions.append(
				{"name": str(name), "kind": Contract.Kind.DISCRETE, "sizes": [action.size]}
			)
			branches.append(action.size)
			width += 1


## One that a later `pack` does not change.
func copy() -> RefCounted:
	var twin: RefCounted = get_script().new(_declared)
	twin.observations = observations
	return twin


## One row of each observation's column.
func pack(seen: Dictionary) -> Array[PackedByteArray]:
	var columns: Array[PackedByteArray] = []
	observations = []
	if not seen:
		fault = "observes nothing. Return a dictionary of values from _observe()."
	for name: Variant in seen:
		var leaf := {"name": str(name)}
		var value: Variant = seen[name]
		if value is Image:
			columns.append(_pack_image(value, leaf))
		elif value is Choice:
			columns.append(_pack_choice(value, leaf))
		else:
			var numbers := _numbers(value, "the observation '%s'", name)
			leaf.shape = [numbers.size()]
			columns.append(numbers.to_byte_array())
		observations.append(leaf)
	return columns


## 1 for each choice that is allowed.
func mask(forbidden: Dictionary) -> PackedByteArray:
	var allowed := PackedByteArray()
	var unknown := forbidden.keys().map(type_convert.bind(TYPE_STRING))
	for action in actions:
		if not action.has("sizes"):
			continue
		unknown.erase(action.name)
		var listed: Variant = forbidden.get(action.name, [])
		var branch := PackedByteArray()
		branch.resize(action.sizes[0])
		branch.fill(1)
		for choice: Variant in listed if typeof(listed) >= TYPE_ARRAY else [listed]:
			if _is_choice(choice, action, "forbids"):
				branch[choice] = 0
		if not branch.has(1):
			fault = "forbids every choice of '%s'. Allow one, such as doing nothing." % action.name
		allowed.append_array(branch)
	if unknown:
		fault = "forbids choices of '%s', which is not one of its discrete actions." % unknown[0]
	return allowed


## An action's numbers, as `_act` takes them.
func to_action(numbers: PackedFloat32Array) -> Dictionary:
	var action := {}
	var at := 0
	for leaf in actions:
		var size: int = leaf.shape[0] if leaf.has("shape") else 1
		match size:
			1 when leaf.has("sizes"):
				action[leaf.name] = int(numbers[at])
			1:
				action[leaf.name] = numbers[at]
			2:
				action[leaf.name] = Vector2(numbers[at], numbers[at + 1])
			3:
				action[leaf.name] = Vector3(numbers[at], numbers[at + 1], numbers[at + 2])
			_:
				action[leaf.name] = numbers.slice(at, at + size)
		at += size
	return action


## The inverse, for what a player chose.
func to_numbers(action: Dictionary) -> PackedFloat32Array:
	var numbers := PackedFloat32Array()
	for leaf in actions:
		var value: Variant = action.get(leaf.name)
		if value == null:
			fault = (
				"has a player as its controller, but _player_action() gives no '%s'." % leaf.name
			)
		elif leaf.has("sizes"):
			value = int(value) if value is bool else value
			numbers.append(value if _is_choice(value, leaf, "has a player who chose") else 0)
		else:
			var given := _numbers(value, "its player's '%s'", leaf.name)
			if not fault and given.size() != leaf.shape[0]:
				fault = "got %d numbers from its player for %s." % [given.size(), describe([leaf])]
			for number in given:
				numbers.append(clampf(number, -1.0, 1.0))
	return numbers


## Whether numbers that came from elsewhere are safe to hand to the game.
func allows(numbers: PackedFloat32Array) -> bool:
	var at := 0
	for leaf in actions:
		if leaf.has("sizes") and not (numbers[at] >= 0 and numbers[at] < leaf.sizes[0]):
			return false
		at += leaf.shape[0] if leaf.has("shape") else 1
	return Array(numbers).all(is_finite)


## For people.
static func describe(leaves: Array) -> String:
	var parts := PackedStringArray()
	for leaf: Dictionary in leaves:
		var shape: Array = leaf.get("shape", [])
		var size := "a choice of %d" % leaf.sizes[0] if leaf.has("sizes") else "1 number"
		if shape.size() == 3:
			size = "a %d by %d image with %d channels" % [shape[1], shape[0], shape[2]]
		elif shape and shape != [1]:
			size = "%s numbers" % " by ".join(shape)
		parts.append("'%s' (%s)" % [leaf.name, size])
	return ", ".join(parts)


func _pack_image(image: Image, leaf: Dictionary) -> PackedByteArray:
	if image.is_empty() or not CHANNELS.has(image.get_format()) or image.has_mipmaps():
		fault = "needs pixels in L8, LA8, RGB8 or RGBA8, and no mipmaps, in '%s'." % leaf.name
		return PackedByteArray()
	leaf.shape = [image.get_height(), image.get_width(), CHANNELS[image.get_format()]]
	leaf.dtype = Contract.UINT8
	leaf.layout = Contract.IMAGE_HWC
	return image.get_data()


func _pack_choice(choice: Choice, leaf: Dictionary) -> PackedByteArray:
	leaf.kind = Contract.Kind.DISCRETE
	leaf.sizes = [choice.count]
	_is_choice(choice.index, leaf, "observes")
	return PackedInt32Array([choice.index]).to_byte_array()


func _is_choice(value: Variant, leaf: Dictionary, verb: String) -> bool:
	if value is int and value >= 0 and value < leaf.sizes[0]:
		return true
	var words := [verb, var_to_str(value), leaf.name, leaf.sizes[0] - 1]
	fault = "%s %s in '%s', but that must be an int from 0 to %d." % words
	return false


func _numbers(value: Variant, place: String, name: Variant) -> PackedFloat32Array:
	var numbers := PackedFloat32Array()
	var found := _flatten(value, numbers, 0)
	for number in numbers:
		if not absf(number) <= Contract.LARGEST:
			found = str(number)
	if found or not numbers:
		fault = (
			"has %s in %s, which needs finite numbers."
			% [found if found else "nothing", place % [name]]
		)
	return numbers


## Returns what it found that is not numbers, if anything.
static func _flatten(value: Variant, numbers: PackedFloat32Array, depth: int) -> String:
	var type := typeof(value)
	if type == TYPE_FLOAT or type == TYPE_INT or type == TYPE_BOOL:
		numbers.append(float(value))
	elif SIDES.has(type):
		for side: int in SIDES[type]:
			numbers.append(value[side])
	elif type == TYPE_PACKED_FLOAT32_ARRAY:
		numbers.append_array(value)
	elif type >= TYPE_ARRAY and depth < DEEPEST:
		for item: Variant in value:
			var found := _flatten(item, numbers, depth + 1)
			if found:
				return found
	else:
		return "null" if value == null else "a value of the type %s" % type_string(type)
	return ""
