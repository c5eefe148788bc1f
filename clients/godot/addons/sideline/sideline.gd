class_name Sideline
extends RefCounted
## What the whole game shares with a Sideline server. Every method is safe to call with none.

## Where the policy runs.
enum Inference {
	REMOTE,  ## In the server, at the cost of a round trip for each decision.
	LOCAL,  ## In the game, which gets new weights as they are learned.
}
## How a stat's values within one iteration of training are combined.
enum Summary { MEAN, LATEST, SUM }

const _Director := preload("acting/director.gd")


## A value from the config's [code]parameters[/code], or else [param default].
## A curriculum changes it during a run, and a sampler draws it anew at each call.
static func parameter(name: String, default: float) -> float:
	return _Director.current().settings.parameter(name, default)


## Add a number to the run's metrics.
static func report(stat: String, value: float, summary := Summary.MEAN) -> void:
	_Director.current().report(stat, value, summary)


## Whether a server is listening to the game now.
static func has_server() -> bool:
	return _Director.current().has_server()


## Take part in a run from a shipped game, which never waits for the server. The address is like
## [code]wss://HOST:9901/v1/play[/code]. A server that is named on the command line wins.
static func join(url: String, token := "", inference := Inference.LOCAL) -> void:
	_Director.current().join(url, token, inference == Inference.LOCAL)


## Stop taking part. Agents go back to their own models.
static func leave() -> void:
	_Director.current().leave()
