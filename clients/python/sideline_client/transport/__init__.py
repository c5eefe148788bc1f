"""The way to a server: its channel, credentials and stream."""
