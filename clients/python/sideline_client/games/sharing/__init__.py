"""Sharing a Python game's copies among processes, each of which is a game of its own to the server."""
