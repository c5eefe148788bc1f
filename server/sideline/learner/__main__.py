from sideline.processes.importing import gc_exempt

with gc_exempt():
    from sideline.learner.learner import run_learner
    from sideline.processes.child import run_child

run_child(run_learner)
