extends RefCounted
## A game's stream to the server, over a WebSocket that is opened again whenever it breaks.

signal received(message: Dictionary)
## A stream has broken, or could not be opened. Another will be tried.
signal lost(was_welcomed: bool)
## No other stream will be opened.
signal ended(text: String, is_failure: bool)

const Contract := preload("contract.gd")
const Protobuf := preload("protobuf.gd")

const BUFFER_BYTES := 16 << 20  # for two actors of a camera's size, between two frames
const CONNECT_MSEC := 30_000
const FIRST_BACKOFF_MSEC := 50
const LONGEST_BACKOFF_MSEC := 1000
const FAREWELL_MSEC := 3000
const FROZEN_USEC := 1_000_000  # of waiting, after which the system would call the window dead

var url: String
var is_welcomed := false
var has_ended := false
## How many messages this stream has carried to the server.
var sent := 0

var _protocols := PackedStringArray(["sideline.v1"])
var _opening: Array[PackedByteArray] = []  # the Hello and every Declare
var _peer: WebSocketPeer
var _retry_at := 0
var _backoff := FIRST_BACKOFF_MSEC
var _heard_at := 0
var _patience := 0.0  # in milliseconds of silence
var _waited_usec := 0


func _init(address: String, token: String, hello: Dictionary) -> void:
	url = address
	if token:
		_protocols.append("sideline.token." + token.to_utf8_buffer().hex_encode())
	introduce({"hello": hello})


## Send it now, and at the start of every later stream.
func introduce(message: Dictionary) -> void:
	_opening.append(Protobuf.encode(message, Contract.GAME_MESSAGE))
	if sent:
		send(_opening[-1])


func encode(message: Dictionary) -> PackedByteArray:
	message.waited_microseconds = _waited_usec
	return Protobuf.encode(message, Contract.GAME_MESSAGE)


func send(data: PackedByteArray) -> void:
	if _peer and _peer.get_ready_state() == WebSocketPeer.STATE_OPEN:
		sent += 1
		if _peer.send(data) != OK:
			_peer.close(-1)


func poll() -> void:
	if has_ended or not (_peer or _open()):
		return
	var peer := _peer
	peer.poll()
	if not sent and peer.get_ready_state() == WebSocketPeer.STATE_OPEN:
		_patience = INF  # until the server promises a heartbeat
		_opening.map(send)
	while _peer and peer.get_available_packet_count():
		_heard_at = Time.get_ticks_msec()
		_read(peer.get_packet())
	var is_silent := Time.get_ticks_msec() - _heard_at > _patience
	if _peer and (is_silent or peer.get_ready_state() >= WebSocketPeer.STATE_CLOSING):
		_lose()


## Hold the whole game for as long as `condition` is true, and a stream is to be had.
func wait_while(condition: Callable) -> void:
	var began := Time.get_ticks_usec()
	while not has_ended and condition.call():
		var waited := Time.get_ticks_usec() - began
		if waited > FROZEN_USEC:
			DisplayServer.force_process_and_drop_events()
		OS.delay_usec(clampi(waited >> 2, 50, 5000))  # a WebSocketPeer can only be polled
		poll()
	_waited_usec += Time.get_ticks_usec() - began


## Leave for good, once the server has read what was sent.
func close() -> void:
	has_ended = true
	if is_welcomed:
		send(encode({"goodbye": {}}))
		var deadline := Time.get_ticks_msec() + FAREWELL_MSEC
		while not OS.has_feature("web") and Time.get_ticks_msec() < deadline:
			_peer.poll()
			if _peer.get_ready_state() != WebSocketPeer.STATE_OPEN:
				break
			OS.delay_msec(1)
	_drop()


func end(text: String, is_failure := true) -> void:
	if not has_ended:
		has_ended = true
		_drop()
		ended.emit(text, is_failure)


func _open() -> bool:
	if Time.get_ticks_msec() < _retry_at:
		return false
	_peer = WebSocketPeer.new()
	_peer.supported_protocols = _protocols
	_peer.inbound_buffer_size = BUFFER_BYTES
	_peer.outbound_buffer_size = 1 << 30  # only a limit, which the backlog keeps us far below
	_peer.max_queued_packets = 1 << 16
	_heard_at = Time.get_ticks_msec()
	_patience = CONNECT_MSEC
	if not (url.begins_with("ws://") or url.begins_with("wss://")):
		end("A server's address is like ws://HOST:9901/v1/play, but got '%s'." % url)
	elif _peer.connect_to_url(url) != OK:
		_lose()
	return _peer != null


func _read(data: PackedByteArray) -> void:
	var message: Variant = Protobuf.decode(data, Contract.SERVER_MESSAGE)
	if message == null:
		end("%s sent bytes that are not a message of Sideline's." % url)
	elif message.has("finished"):
		end(message.finished.reason, false)
	elif message.has("ending") and message.ending.code == "UNAVAILABLE":
		_lose()
	elif message.has("ending"):
		end("The server at %s refused this game. %s" % [url, message.ending.text])
	else:
		if message.heartbeat_seconds > 0:
			_patience = 3000 * message.heartbeat_seconds
		if message.has("welcome"):
			is_welcomed = true
			_backoff = FIRST_BACKOFF_MSEC
		received.emit(message)


func _lose() -> void:
	var was_welcomed := is_welcomed
	_drop()
	_retry_at = Time.get_ticks_msec() + _backoff
	_backoff = mini(2 * _backoff, LONGEST_BACKOFF_MSEC)
	lost.emit(was_welcomed)


func _drop() -> void:
	if _peer:
		_peer.close()
	_peer = null
	is_welcomed = false
	sent = 0
