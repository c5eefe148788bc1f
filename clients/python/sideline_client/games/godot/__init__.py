"""The trainer's end of godot_rl_agents' protocol, which relays games that dial only localhost."""
