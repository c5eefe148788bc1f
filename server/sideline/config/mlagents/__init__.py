"""ML-Agents' trainer files, as configs."""
