@tool
class_name SidelineModel
extends Resource
## A trained policy that a game plays with no server.
##
## Write one into the project with [code]sideline export RUN --format plain --out NAME.plain[/code].
## Then drag it onto [member SidelineAgent.model], or [method @GDScript.load] it.

## The whole file.
@export_storage var bytes := PackedByteArray()
