"""The names of `formats.FORMATS`, and how their files end, for whoever must not import torch."""

SUFFIXES = {
    "onnx": ".onnx",
    "unity": ".onnx",
    "unity-barracuda": ".onnx",
    "godot": ".onnx",
    "torch": ".pt2",
    "plain": ".plain",
}
