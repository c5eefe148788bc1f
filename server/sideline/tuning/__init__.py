"""Sweeps: searching for the settings that learn a game best."""
