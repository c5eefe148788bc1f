"""The process that the user starts. It runs the others, owns the run folder, and says how things stand."""
