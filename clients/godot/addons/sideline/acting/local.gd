extends "session.gd"
## Local inference: the game runs the actor itself, and sends the server what happened.

const Actor := preload("../actor/actor.gd")
const Fit := preload("fit.gd")

const FLUSH_MSEC := 100
const FLUSH_BYTES := 1 << 20
const BYTES_BESIDE_OBSERVATIONS := 64  # in a row, roughly

var random := RandomNumberGenerator.new()

var _accounts := {}  # by squad number, from its first Assignment
var _log_bytes := 0
var _flushed_at := 0
var _backlog: Array[PackedByteArray] = []  # the ticks that no receipt has covered
var _places := PackedInt64Array()  # of each of those that this stream has carried
var _backlog_bytes := 0
var _most_held := 0


class Account:
	var graph: Actor.Graph
	var newest: Actor
	var snapshot: Actor  # for the episodes that start now, if any
	var rows: Array[Row] = []  # not sent yet
	var sequence := 0
	var steps_played := 0
	var steps_dropped := 0
	var credit := 1

	## The gap in the numbers keeps the learner from joining the steps on either side.
	func drop_rows() -> void:
		sequence += int(not rows.is_empty())
		steps_dropped += rows.filter(func(row: Row) -> bool: return row.is_step()).size()
		rows.clear()


func serves(squad: Squad) -> bool:
	if is_paced and not _accounts.has(squad.number):
		link.wait_while(func() -> bool: return link.is_welcomed and not _accounts.has(squad.number))
	return _accounts.has(squad.number) and not link.has_ended


func step(rows: Array[Row]) -> void:
	var spenders := {}
	for row in rows:
		var account: Account = _accounts[row.squad.number]
		if not row.memory.is_assigned:
			row.memory.is_assigned = true
			row.memory.snapshot = account.snapshot
		if row.memory.snapshot and not row.is_outside():
			row.chooser = Contract.Chooser.SNAPSHOT
		elif row.is_step():
			spenders[account] = true
	if is_paced and _must_wait(spenders):
		_flush()
		link.wait_while(_must_wait.bind(spenders))
	for row in rows:
		_decide(_accounts[row.squad.number], row)


func report(stats: Array[Dictionary]) -> void:
	if not _is_full():
		super(stats)


func poll() -> void:
	super()
	if Time.get_ticks_msec() - _flushed_at > FLUSH_MSEC:
		_flush()


func close() -> void:
	_flush()
	super()


func _is_full() -> bool:
	return _backlog_bytes > _most_held


func _must_wait(spenders: Dictionary) -> bool:
	var lacks_credit := func(each: Account) -> bool: return each.steps_played >= each.credit
	return link.is_welcomed and (_is_full() or spenders.keys().any(lacks_credit))


func _decide(account: Account, row: Row) -> void:
	var actor := row.memory.snapshot if row.memory.snapshot else account.newest
	row.version = actor.version
	var action := row.choose(actor, random, true) if row.is_step() else PackedFloat32Array()
	_log(account, row)
	if row.is_step():
		account.steps_played += int(row.chooser != Contract.Chooser.SNAPSHOT)
	if row.is_step() and not row.is_outside():
		row.play.call(action)


func _log(account: Account, row: Row) -> void:
	var size := BYTES_BESIDE_OBSERVATIONS + row.mask.size() + 4 * (row.state + row.action).size()
	for column in row.observations:
		size += column.size()
	if _log_bytes + size > mini(FLUSH_BYTES, _most_bytes >> 1):
		_flush()
	account.rows.append(row)
	_log_bytes += size


func _flush() -> void:
	var blocks: Array[Dictionary] = []
	for account: Account in _accounts.values():
		if _is_full() and not (is_paced and link.is_welcomed):
			account.drop_rows()
		if account.rows:
			account.sequence += 1
			var block := Row.to_block(account.rows, true)
			block.sequence = account.sequence
			block.steps_played = account.steps_played
			block.steps_dropped = mini(account.steps_dropped, 0xFFFF_FFFF)
			blocks.append(block)
			account.rows.clear()
			account.steps_dropped = 0
	_log_bytes = 0
	_flushed_at = Time.get_ticks_msec()
	if blocks:
		_backlog.append(_encode_tick(blocks))
		_backlog_bytes += _backlog[-1].size()
		_send_backlog()


func _send_backlog() -> void:
	while link.is_welcomed and _places.size() < _backlog.size():
		link.send(_backlog[_places.size()])
		_places.append(link.sent)
	if link.is_welcomed and not _most_held:  # this server sends no receipts
		_release(link.sent)


func _release(receipt: int) -> void:
	while _places and _places[0] <= receipt:
		_places.remove_at(0)
		_backlog_bytes -= _backlog.pop_front().size()


func _receive(message: Dictionary) -> void:
	super(message)
	_release(message.receipt)
	if message.has("welcome"):
		_most_held = message.welcome.backlog_bytes
		for account: Account in _accounts.values():
			account.credit = account.steps_played + 1
		_send_backlog()
	elif message.has("assignment") and _squads.has(message.assignment.squad):
		_assign(_squads[message.assignment.squad], message.assignment)
	elif message.has("credit") and _accounts.has(message.credit.squad):
		var account: Account = _accounts[message.credit.squad]
		account.credit = maxi(account.credit, message.credit.until)


func _lose(_was_welcomed: bool) -> void:
	_places.clear()


func _assign(squad: Squad, assignment: Dictionary) -> void:
	var account: Account = _accounts.get(squad.number, Account.new())
	var is_new: bool = assignment.plain_graph or not account.graph
	if is_new:
		account.graph = Actor.Graph.new(assignment.plain_graph)
	var actor := Actor.new(account.graph, assignment.plain_block)
	var fault := (
		Fit.misfit(actor.graph, squad.spaces) if is_new and not actor.fault else actor.fault
	)
	if fault:
		link.end("The server's policy for %s %s." % [squad.founder, fault])
		return
	actor.version = assignment.version
	account.snapshot = actor if assignment.snapshot else null
	if not assignment.snapshot:
		# A restarted server may have another memory, and would refuse the old one's states.
		if account.newest and account.newest.graph.state_size != actor.graph.state_size:
			account.drop_rows()
		account.newest = actor
	_accounts[squad.number] = account
