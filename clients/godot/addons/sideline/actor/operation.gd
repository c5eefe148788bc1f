extends RefCounted
## One operation of a plain actor: its twelve words, and whether they are safe to run.

enum Kind {
	COPY,
	ADD,
	SUBTRACT,
	MULTIPLY,
	DIVIDE,
	MINIMUM,
	MAXIMUM,
	LESS,
	SCALE,
	DENSE,
	PRODUCT,
	LOG_SOFTMAX,
	ARGMAX,
	PICK,
	WINDOWS,
}
enum Function {
	NONE,
	RELU,
	LEAKY_RELU,
	TANH,
	SIGMOID,
	SWISH,
	EXP,
	LOG,
	SQRT,
	ABS,
	SIGN,
	SOFTPLUS,
	TRUNCATE,
}

const LONGEST_SIDE := 1 << 15

var kind: int
var function: int
var out: int
var rows: int
var columns: int
var depth: int
var a: int
var a_row: int
var a_step: int
var b: int
var b_row: int
var b_step: int

# What WINDOWS calls the same words.
var channels: int
var height: int
var width: int
var kernel: int
var stride: int
var padding: int


func _init(words: PackedInt32Array) -> void:
	var names := "kind function out rows columns "
	if words[0] == Kind.WINDOWS:
		names += "channels a height width kernel stride padding"
	else:
		names += "depth a a_row a_step b b_row b_step"
	for index in words.size():
		set(names.get_slice(" ", index), words[index])


func work() -> float:
	return float(rows) * columns * maxi(depth, 1)


## How many windows fit along a side of the image.
func windows_along(side: int) -> int:
	@warning_ignore("integer_division")
	return (side + 2 * padding - kernel) / stride + 1


func is_sound(block_size: int, memory_size: int) -> bool:
	if kind >= Kind.size() or function >= Function.size() or rows < 1 or columns < 1:
		return false
	if out < block_size or out + rows * columns > memory_size:
		return false
	if kind == Kind.WINDOWS:
		return _windows_fit() and a + height * width * channels <= memory_size
	var reads_depth := kind in [Kind.DENSE, Kind.PRODUCT, Kind.ARGMAX, Kind.PICK]
	var last_of_a := a + (rows - 1) * a_row + ((depth if reads_depth else columns) - 1) * a_step
	return depth >= 1 and last_of_a < memory_size and _b_fits(block_size, memory_size)


func _b_fits(block_size: int, memory_size: int) -> bool:
	match kind:
		Kind.COPY, Kind.LOG_SOFTMAX:
			return true
		Kind.ARGMAX:
			return columns == 1
		Kind.SCALE:
			return b_step == 1 and b_row == 5 and b + columns * b_row <= block_size
		Kind.DENSE:
			var is_packed := a_step == 1 and b_step == 1 and b_row == depth + 1
			return is_packed and b + columns * b_row <= block_size
		Kind.PRODUCT:
			return b + (columns - 1) * b_row + (depth - 1) * b_step < memory_size
	return b + (rows - 1) * b_row + (columns - 1) * b_step < memory_size


func _windows_fit() -> bool:
	var sides := [height, width, channels, kernel]
	return (
		sides.min() > 0
		and sides.max() <= LONGEST_SIDE
		and stride >= 1
		and padding < kernel
		and kernel <= 2 * padding + mini(height, width)
		and rows == windows_along(height) * windows_along(width)
		and columns == kernel * kernel * channels
	)
