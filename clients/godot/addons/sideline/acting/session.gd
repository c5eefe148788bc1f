extends RefCounted
## A game's part in a run. `remote.gd` and `local.gd` differ in who runs the policy.

const Contract := preload("../protocol/contract.gd")
const Link := preload("../protocol/link.gd")
const Row := preload("row.gd")
const Squad := preload("squad.gd")

var link: Link
## A paced game stands still whenever the server asks it to. A realtime one never does.
var is_paced: bool

var _squads := {}  # that have been declared, by number
var _most_bytes := 0


func _init(url: String, token: String, hello: Dictionary) -> void:
	is_paced = not hello.realtime
	link = Link.new(url, token, hello)
	link.received.connect(_receive)
	link.lost.connect(_lose)


func declare(squad: Squad) -> void:
	if not _squads.has(squad.number):
		_squads[squad.number] = squad
		link.introduce({"declare": squad.declaration()})


## Whether it has a policy for this squad. A paced game waits here for one that is on its way.
func serves(_squad: Squad) -> bool:
	return link.is_welcomed


## Whether it can take no rows for the moment.
func is_busy() -> bool:
	return false


## Take the rows of one tick, and have each step played, now or once its action has come.
func step(_rows: Array[Row]) -> void:
	pass


func report(stats: Array[Dictionary]) -> void:
	if link.is_welcomed:
		link.send(link.encode({"report": {"stats": stats}}))


func poll() -> void:
	link.poll()


func close() -> void:
	link.close()


func _receive(message: Dictionary) -> void:
	if message.has("welcome"):
		_most_bytes = message.welcome.max_message_bytes


func _lose(_was_welcomed: bool) -> void:
	pass


func _encode_tick(blocks: Array[Dictionary]) -> PackedByteArray:
	var data := link.encode({"tick": {"blocks": blocks}})
	if _most_bytes and data.size() > _most_bytes:
		var sizes := [data.size(), _most_bytes]
		link.end("A tick has %d bytes, but the server's limits.message_bytes is %d." % sizes)
	return data


static func _by_squad(rows: Array[Row]) -> Dictionary:
	var parts := {}
	for row in rows:
		parts.get_or_add(row.squad, []).append(row)
	return parts
