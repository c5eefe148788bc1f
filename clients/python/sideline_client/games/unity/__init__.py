"""The trainer's end of Unity ML-Agents' protocol, which relays games that dial only localhost."""
