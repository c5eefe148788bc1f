extends RefCounted
## What each kind of operation but dense computes, in the memory `m`.

const Operation := preload("operation.gd")
const Kind := Operation.Kind
const Function := Operation.Function


static func run(op: Operation, m: PackedFloat32Array) -> void:
	if op.kind == Kind.WINDOWS:
		_windows(op, m)
		return
	for row in op.rows:
		var out := op.out + row * op.columns
		var a := op.a + row * op.a_row
		match op.kind:
			Kind.COPY:
				for column in op.columns:
					m[out + column] = m[a + column * op.a_step]
			Kind.SCALE:
				_scale(op, m, out, a)
			Kind.PRODUCT:
				_product(op, m, out, a)
			Kind.LOG_SOFTMAX:
				_log_softmax(op, m, out, a)
			Kind.ARGMAX:
				m[out] = _argmax(m, a, op.a_step, op.depth)
			_:
				_pairs(op, m, out, a, op.b + row * op.b_row)


## The operation's function, on what it wrote.
static func apply(op: Operation, m: PackedFloat32Array) -> void:
	var end := op.out + op.rows * op.columns
	match op.function:  # the hidden layers' own have a loop each, which saves a call for each number
		Function.TANH:
			for at in range(op.out, end):
				m[at] = tanh(m[at])
		Function.RELU:
			for at in range(op.out, end):
				m[at] = maxf(m[at], 0.0)
		Function.SWISH:
			for at in range(op.out, end):
				m[at] /= 1.0 + exp(-m[at])
		_:
			for at in range(op.out, end):
				m[at] = _rarer_function(op.function, m[at])


static func _rarer_function(function: int, x: float) -> float:
	match function:
		Function.SIGMOID:
			x = 1.0 / (1.0 + exp(-x))
		Function.LEAKY_RELU:
			x = maxf(x, 0.01 * x)
		Function.EXP:
			x = exp(x)
		Function.LOG:
			x = log(x)
		Function.SQRT:
			x = sqrt(x)
		Function.ABS:
			x = absf(x)
		Function.SIGN:
			x = signf(x)
		Function.SOFTPLUS:
			x = maxf(x, 0.0) + log(1.0 + exp(-absf(x)))
		Function.TRUNCATE:
			x = floorf(x) if x > 0.0 else ceilf(x)
	return x


static func _pairs(op: Operation, m: PackedFloat32Array, out: int, a: int, b: int) -> void:
	var kind := op.kind
	var a_step := op.a_step
	var b_step := op.b_step
	for column in op.columns:
		var y := m[b + column * b_step]
		if kind == Kind.PICK:
			m[out + column] = m[a + (int(y) if y >= 0.0 and y < op.depth else 0) * a_step]
			continue
		var x := m[a + column * a_step]
		if kind == Kind.ADD:
			x += y
		elif kind == Kind.MULTIPLY:
			x *= y
		elif kind == Kind.SUBTRACT:
			x -= y
		elif kind == Kind.DIVIDE:
			x /= y
		elif kind == Kind.LESS:
			x = float(x < y)
		else:
			x = minf(x, y) if kind == Kind.MINIMUM else maxf(x, y)
		m[out + column] = x


static func _scale(op: Operation, m: PackedFloat32Array, out: int, a: int) -> void:
	var b := op.b
	for column in op.columns:
		var x := (m[a + column * op.a_step] - m[b]) * m[b + 1] + m[b + 2]
		m[out + column] = minf(maxf(x, m[b + 3]), m[b + 4])
		b += 5


static func _product(op: Operation, m: PackedFloat32Array, out: int, a: int) -> void:
	var a_step := op.a_step
	var b_step := op.b_step
	for column in op.columns:
		var b := op.b + column * op.b_row
		var sum := 0.0
		for k in op.depth:
			sum += m[a + k * a_step] * m[b + k * b_step]
		m[out + column] = sum


static func _log_softmax(op: Operation, m: PackedFloat32Array, out: int, a: int) -> void:
	var step := op.a_step
	var top := m[a + _argmax(m, a, step, op.columns) * step]
	var sum := 0.0
	for column in op.columns:
		sum += exp(m[a + column * step] - top)
	for column in op.columns:
		m[out + column] = m[a + column * step] - top - log(sum)


static func _argmax(m: PackedFloat32Array, a: int, step: int, count: int) -> int:
	var best := 0
	for k in count:
		if m[a + k * step] > m[a + best * step]:
			best = k
	return best


static func _windows(op: Operation, m: PackedFloat32Array) -> void:
	var out := op.out
	var line := op.width * op.channels
	for y in op.windows_along(op.height):
		for x in op.windows_along(op.width):
			var left := (x * op.stride - op.padding) * op.channels
			for i in op.kernel:
				var row := y * op.stride + i - op.padding
				var is_inside := row >= 0 and row < op.height
				var start := op.a + row * line
				for at in range(left, left + op.kernel * op.channels):
					m[out] = m[start + at] if is_inside and at >= 0 and at < line else 0.0
					out += 1
