"""Games made with the Godot addon, when a command launches them."""
