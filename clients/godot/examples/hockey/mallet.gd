extends SidelineAgent
## One player of air hockey. Each sees the table as if from the left, so one policy plays both.

const Table := preload("table.gd")

const SPEED := 420.0

var position := Vector2.ZERO
var velocity := Vector2.ZERO
var steering := Vector2.ZERO

@onready var _table: Table = get_parent()


func _actions() -> Dictionary:
	return {"move": continuous(2)}


func _observe() -> Dictionary:
	var rival := _table.mallets[1 - team]
	return {
		"place": mirrored(position) / Table.HALF,
		"velocity": mirrored(velocity) / SPEED,
		"to_puck": mirrored(_table.puck - position) / Table.HALF,
		"puck_velocity": mirrored(_table.puck_velocity) / SPEED,
		"rival": mirrored(rival.position) / Table.HALF,
	}


func _act(action: Dictionary) -> void:
	steering = mirrored(action.move).limit_length() * SPEED


func _begin_episode() -> void:
	position = mirrored(Vector2(-0.75 * Table.HALF.x, 0))
	velocity = Vector2.ZERO
	steering = Vector2.ZERO


func _player_action() -> Dictionary:
	var move := Input.get_vector("ui_left", "ui_right", "ui_up", "ui_down")
	if Input.is_mouse_button_pressed(MOUSE_BUTTON_LEFT):
		move = (_table.get_local_mouse_position() - position) / 60.0
	return {"move": mirrored(move.limit_length())}


func mirrored(vector: Vector2) -> Vector2:
	return Vector2(-vector.x, vector.y) if team else vector
