"""What is wrong with a run. The learner keeps the evidence, and whoever reads the run folder gets reports."""
