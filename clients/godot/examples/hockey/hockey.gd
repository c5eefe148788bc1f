extends Node2D
## Play air hockey against three levels of one self-play run. It needs no server.

const Table := preload("table.gd")

var _goals := [0, 0]

@onready var _table: Table = $Table
@onready var _score: Label = %Score


func _ready() -> void:
	_table.mallets[0].controller = SidelineAgent.Controller.PLAYER
	_table.mallets[1].controller = SidelineAgent.Controller.MODEL
	_table.scored.connect(_count)
	for button: Button in %Levels.get_children():
		button.pressed.connect(_start.bind(button.get_index() + 1))
	_start(1)


func _start(level: int) -> void:
	_table.mallets[1].model = load("res://examples/hockey/level-%d.plain" % level)
	_table.restart()
	_goals = [0, 0]
	_score.text = "0 : 0"


func _count(team: int) -> void:
	_goals[team] += 1
	_score.text = "%d : %d" % _goals
