"""The learner: the one process that imports torch. It turns rows into weights and checkpoints."""
