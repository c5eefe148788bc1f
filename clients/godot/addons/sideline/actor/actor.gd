extends RefCounted
## One version of a policy, as a plain actor that is ready to run.

enum Output { ACTION, SAMPLE, LOGP, NEXT_STATE }

const Arithmetic := preload("arithmetic.gd")
const Dense := preload("dense.gd")
const Graph := preload("graph.gd")
const Operation := preload("operation.gd")

var graph: Graph
var version := 0
## Why it cannot run, as the rest of a sentence. Empty if it can.
var fault := ""

var _memory := PackedFloat32Array()
var _dense: Array[Dense] = []  # for each operation, or null


func _init(checked: Graph, block: PackedByteArray) -> void:
	graph = checked
	fault = graph.fault
	if not fault and block.size() != 4 * graph.block_size:
		fault = "is cut off or damaged"
	if fault:
		return
	_memory = block.to_float32_array()
	_memory.resize(graph.memory_size)
	for operation in graph.operations:
		var is_dense := operation.kind == Operation.Kind.DENSE
		_dense.append(Dense.new(operation, _memory) if is_dense else null)


## Takes the graph's inputs, in order. `SAMPLE` and `LOGP` are computed only `for_learning`.
func run(inputs: Array[PackedFloat32Array], for_learning: bool) -> void:
	var memory := _memory
	for index in inputs.size():
		var at := graph.inputs[index].x
		for number in inputs[index]:
			memory[at] = number
			at += 1
	var operations := graph.operations
	for index in operations.size() if for_learning else graph.playing:
		var operation := operations[index]
		if _dense[index]:
			_dense[index].run(memory)
		else:
			Arithmetic.run(operation, memory)
		if operation.function:
			Arithmetic.apply(operation, memory)


func read(output: Output) -> PackedFloat32Array:
	var span := graph.outputs[output]
	return _memory.slice(span.x, span.x + span.y)
