extends RefCounted
## Protobuf's wire format, with messages as dictionaries.
##
## A schema maps each field's name to [number, type], or to [number, type, REPEATED]. A type is
## TYPE_INT, TYPE_FLOAT (a double), TYPE_STRING, TYPE_PACKED_BYTE_ARRAY, or another schema.

enum Wire { VARINT = 0, FIXED_64 = 1, LENGTH = 2, FIXED_32 = 5 }

const REPEATED := true
const DEFAULTS := {TYPE_INT: 0, TYPE_FLOAT: 0.0, TYPE_STRING: "", TYPE_PACKED_BYTE_ARRAY: []}


class Reader:
	var is_damaged := false
	var _data: PackedByteArray
	var _at := 0

	func _init(data: PackedByteArray) -> void:
		_data = data

	func has_more() -> bool:
		return _at < _data.size() and not is_damaged

	func varint() -> int:
		var value := 0
		for shift in range(0, 64, 7):
			if not has_more():
				break
			_at += 1
			value |= (_data[_at - 1] & 0x7F) << shift
			if _data[_at - 1] < 0x80:
				return value
		is_damaged = true
		return 0

	func bytes(count: int) -> PackedByteArray:
		if count < 0 or count > _data.size() - _at:
			is_damaged = true
			return PackedByteArray()
		_at += count
		return _data.slice(_at - count, _at)

	## An int, or else the field's bytes.
	func field(wire: int) -> Variant:
		match wire:
			Wire.VARINT:
				return varint()
			Wire.FIXED_64:
				return bytes(8)
			Wire.LENGTH:
				return bytes(varint())
			Wire.FIXED_32:
				return bytes(4)
		return bytes(-1)


static func encode(message: Dictionary, schema: Dictionary) -> PackedByteArray:
	var data := PackedByteArray()
	for name: String in message:
		var field: Array = schema[name]
		for value: Variant in message[name] if field.size() > 2 else [message[name]]:
			_put(data, field[0], field[1], value)
	return data


## Null if the bytes are not such a message. An absent field has its default, but a message none.
static func decode(data: PackedByteArray, schema: Dictionary) -> Variant:
	var message := {}
	var names := {}
	for name: String in schema:
		var field: Array = schema[name]
		names[field[0]] = name
		if field.size() > 2:
			message[name] = []
		elif field[1] is int:
			message[name] = DEFAULTS[field[1]]
	var reader := Reader.new(data)
	while reader.has_more():
		var tag := reader.varint()
		var raw: Variant = reader.field(tag & 7)
		if reader.is_damaged or not names.has(tag >> 3):
			continue
		var name: String = names[tag >> 3]
		var values := _values(raw, schema[name][1])
		if values.has(null):
			return null
		if schema[name].size() > 2:
			message[name].append_array(values)
		elif values:
			message[name] = values[-1]
	if reader.is_damaged:
		return null
	return message


## A list, since doubles may come packed.
static func _values(raw: Variant, type: Variant) -> Array:
	if raw is int:
		return [raw if type is int and type == TYPE_INT else null]
	var data: PackedByteArray = raw
	if type is Dictionary:
		return [decode(data, type)]
	if type == TYPE_FLOAT and data.size() % 8 == 0:
		return Array(data.to_float64_array())
	if type == TYPE_STRING:
		return [data.get_string_from_utf8()]
	return [data] if type == TYPE_PACKED_BYTE_ARRAY else [null]


static func _put(data: PackedByteArray, number: int, type: Variant, value: Variant) -> void:
	if type is Dictionary:
		_put_bytes(data, number, encode(value, type))
	elif type == TYPE_PACKED_BYTE_ARRAY:
		_put_bytes(data, number, value)
	elif type == TYPE_STRING:
		_put_bytes(data, number, str(value).to_utf8_buffer())
	elif type == TYPE_INT:
		_put_varint(data, number << 3 | Wire.VARINT)
		_put_varint(data, int(value))
	else:
		_put_varint(data, number << 3 | Wire.FIXED_64)
		data.append_array(PackedFloat64Array([value]).to_byte_array())


static func _put_bytes(data: PackedByteArray, number: int, value: PackedByteArray) -> void:
	_put_varint(data, number << 3 | Wire.LENGTH)
	_put_varint(data, value.size())
	data.append_array(value)


static func _put_varint(data: PackedByteArray, value: int) -> void:
	while value < 0 or value >= 0x80:
		data.append(value & 0x7F | 0x80)
		value = value >> 7 & 0x01FF_FFFF_FFFF_FFFF  # a shift alone would keep the sign
	data.append(value)
