"""The actor as a flat list of operations, for a game with no ONNX runtime. See docs/plain-actor.md."""
