from sideline.importing import for_life

with for_life():
    import asyncio

    from sideline.child import run_child
    from sideline.gateway.process import run_gateway

run_child(lambda start: asyncio.run(run_gateway(start)))
