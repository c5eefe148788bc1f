extends RefCounted
## What the ray and grid sensors share.


## The body or area that carries a sensor, which it must not see.
static func carrier(sensor: Node) -> Array[RID]:
	var node := sensor.get_parent()
	while node and not (node is CollisionObject2D or node is CollisionObject3D):
		node = node.get_parent()
	var bodies: Array[RID] = []
	if node:
		bodies.append(node.get_rid())
	return bodies


## Add `amount` if there is any hit, and then for each group 1 if one of the hits is in it.
static func append(
	numbers: PackedFloat32Array, amount: float, hits: Array, groups: PackedStringArray
) -> void:
	numbers.append(amount if hits else 0.0)
	for group in groups:
		var is_there := false
		for hit: Dictionary in hits:
			is_there = is_there or (hit.collider is Node and hit.collider.is_in_group(group))
		numbers.append(float(is_there))


## In radians from straight ahead. A whole circle has no two ends, so no ray is cast twice.
static func angles(rays: int, spread_degrees: float) -> PackedFloat32Array:
	var gaps := rays if spread_degrees >= 360.0 else maxi(rays - 1, 1)
	var middle := floorf(rays / 2.0) if spread_degrees >= 360.0 else (rays - 1) / 2.0
	var result := PackedFloat32Array()
	for ray in rays:
		result.append(deg_to_rad(spread_degrees) * (ray - middle) / gaps)
	return result
