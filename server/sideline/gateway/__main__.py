from sideline.processes.importing import for_life

with for_life():
    import asyncio

    from sideline.gateway.process import run_gateway
    from sideline.processes.child import run_child

run_child(lambda start: asyncio.run(run_gateway(start)))
