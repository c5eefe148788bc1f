extends RefCounted
## A dense operation, with its weights repacked as 4 by 4 tiles.
##
## GDScript's cost is in its instructions, and a Projection times a Vector4 is 16 products in one.

const Operation := preload("operation.gd")

var _operation: Operation
var _tiles: Array[Projection] = []  # for each four outputs, one for each four inputs
var _biases := PackedVector4Array()


func _init(operation: Operation, block: PackedFloat32Array) -> void:
	_operation = operation
	var depth := operation.depth
	for first in range(0, operation.columns, 4):
		var rows: Array[PackedFloat32Array] = []
		var bias := Vector4.ZERO
		for column in range(first, first + 4):
			var row := PackedFloat32Array()
			if column < operation.columns:
				var at := operation.b + column * operation.b_row
				row = block.slice(at, at + depth)
				bias[column - first] = block[at + depth]
			row.resize(depth + 3)  # which adds zeros
			rows.append(row)
		_biases.append(bias)
		_add_tiles(rows[0], rows[1], rows[2], rows[3])


func run(memory: PackedFloat32Array) -> void:
	var depth := _operation.depth
	var columns := _operation.columns
	var tiles := _tiles
	for row in _operation.rows:
		var start := _operation.a + row * _operation.a_row
		var numbers := memory.slice(start, start + depth)
		numbers.resize(depth + 3)
		var inputs := PackedVector4Array()
		for k in range(0, depth, 4):
			inputs.append(Vector4(numbers[k], numbers[k + 1], numbers[k + 2], numbers[k + 3]))
		var sums := PackedVector4Array()
		var tile := 0
		for bias in _biases:
			var sum := bias
			for input in inputs:
				sum += tiles[tile] * input
				tile += 1
			sums.append(sum)
		var out := _operation.out + row * columns
		for column in columns:
			memory[out + column] = sums[column >> 2][column & 3]


func _add_tiles(
	x: PackedFloat32Array, y: PackedFloat32Array, z: PackedFloat32Array, w: PackedFloat32Array
) -> void:
	for k in range(0, _operation.depth, 4):
		var first := Vector4(x[k], y[k], z[k], w[k])
		var second := Vector4(x[k + 1], y[k + 1], z[k + 1], w[k + 1])
		var third := Vector4(x[k + 2], y[k + 2], z[k + 2], w[k + 2])
		var fourth := Vector4(x[k + 3], y[k + 3], z[k + 3], w[k + 3])
		_tiles.append(Projection(first, second, third, fourth))
