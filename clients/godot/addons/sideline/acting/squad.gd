extends RefCounted
## The agents of one behavior and team.

const Spaces := preload("spaces.gd")

var number := 0
var behavior := ""
var team := 0
var spaces: Spaces
## The node that first had these spaces.
var founder := ""


func declaration() -> Dictionary:
	var kind := Spaces.Contract.Kind.DICT
	var observation := {"kind": kind, "parts": spaces.observations}
	var action := {"kind": kind, "parts": spaces.actions}
	return {
		"squad": number,
		"behavior": behavior,
		"team": team,
		"spaces": {"observation": observation, "action": action},
		"engine": "godot-addon",
	}
