from sideline.processes.importing import gc_exempt

with gc_exempt():
    import asyncio

    from sideline.gateway.process import run_gateway
    from sideline.processes.child import run_child

# Not `asyncio.run`, whose last act is to cancel what gRPC has left, which prints a traceback.
run_child(lambda start: asyncio.new_event_loop().run_until_complete(run_gateway(start)))
