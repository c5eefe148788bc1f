from sideline.importing import for_life

with for_life():
    from sideline.child import run_child
    from sideline.learner.learner import run_learner

run_child(run_learner)
