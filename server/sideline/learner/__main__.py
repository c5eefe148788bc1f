from sideline.processes.importing import for_life

with for_life():
    from sideline.learner.learner import run_learner
    from sideline.processes.child import run_child

run_child(run_learner)
