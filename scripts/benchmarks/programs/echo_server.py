"""The least that a grpcio server can do: one stream, which returns each message unread."""

from concurrent.futures import ThreadPoolExecutor

import grpc

echo: "grpc.RpcMethodHandler[bytes, bytes]" = grpc.stream_stream_rpc_method_handler(lambda stream, _: stream)
server = grpc.server(ThreadPoolExecutor(1), [grpc.method_handlers_generic_handler("Bare", {"Echo": echo})])
port = server.add_insecure_port("127.0.0.1:0")
server.start()
print(f"Listening on 127.0.0.1:{port}. ", flush=True)
server.wait_for_termination()
