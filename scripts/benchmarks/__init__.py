"""The suites that scripts/benchmark.py runs, and the games and commands that they share."""
