extends "session.gd"
## Remote inference: each tick goes to the server, which answers with the actions.

var _sequences := {}  # by squad
var _unanswered := PackedByteArray()
var _asked := {}  # that tick's rows, by squad
var _was_sent_again := false


func is_busy() -> bool:
	return link.is_welcomed and not _asked.is_empty()


func step(rows: Array[Row]) -> void:
	var blocks: Array[Dictionary] = []
	_asked = _by_squad(rows)
	for squad: Squad in _asked:
		_sequences[squad] = _sequences.get(squad, 0) + 1
		blocks.append(Row.to_block(_asked[squad], false).merged({"sequence": _sequences[squad]}))
	_unanswered = _encode_tick(blocks)
	_was_sent_again = false
	link.send(_unanswered)
	if is_paced:
		link.wait_while(is_busy)


func _receive(message: Dictionary) -> void:
	super(message)
	if message.has("welcome") and _asked:
		_was_sent_again = true
		link.send(_unanswered)
	elif message.has("actions"):
		_answer(message.actions.blocks)


func _lose(was_welcomed: bool) -> void:
	# The game plays on meanwhile. A gap keeps the learner from taking all that time for one step.
	for squad: Squad in _sequences if was_welcomed else {}:
		_sequences[squad] += int(not _asked.has(squad))


func _answer(blocks: Array) -> void:
	var asked := _asked
	_asked = {}
	for squad: Squad in asked:
		# The action on record may be one whose answer was lost. A gap has the learner drop that step.
		_sequences[squad] += int(_was_sent_again)
		var steps: Array = asked[squad].filter(func(row: Row) -> bool: return row.is_step())
		var width := squad.spaces.width
		if not blocks or blocks[0].size() != 4 * width * steps.size():
			link.end("%s answered with actions of the wrong size." % link.url)
			return
		var numbers: PackedFloat32Array = blocks.pop_front().to_float32_array()
		for index in steps.size():
			if not steps[index].is_outside():
				steps[index].play.call(numbers.slice(index * width, (index + 1) * width))
