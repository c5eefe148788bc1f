"""Regenerate the protobuf stubs from protos/. With --check, fail if the committed ones are stale."""

import argparse
import re
import sys
import tempfile
from pathlib import Path

from grpc_tools import protoc

ROOT = Path(__file__).resolve().parent.parent
PROTOS = ROOT / "protos"

# Each .proto, and the package that holds its stubs. Services are wired up by hand, because generated
# service stubs insist on a recent grpcio.
PACKAGES = {
    "sideline/v1/sideline.proto": "clients/python/sideline_client/protocol",
    "sideline/internal/link.proto": "server/sideline/processes",
    "unity/communicator.proto": "clients/python/sideline_client/games/unity",
}

REWRITES = {
    # Without the check of protobuf's version, the stubs also load on the 3.20 that mlagents-envs pins.
    r"from google\.protobuf import runtime_version.*\n": "",
    r"_runtime_version\.ValidateProtobufRuntimeVersion\([^)]*\)\n": "",
    r"from sideline\.v1 import": "from sideline_client.protocol import",
}


def generate() -> dict[Path, str]:
    """The text that each stub should have."""
    stubs = {}
    with tempfile.TemporaryDirectory() as out:
        if protoc.main(["protoc", f"-I{PROTOS}", f"--python_out={out}", f"--pyi_out={out}", *PACKAGES]):
            sys.exit("protoc failed.")
        for proto, package in PACKAGES.items():
            for suffix in ("_pb2.py", "_pb2.pyi"):
                stub = Path(out, proto.removesuffix(".proto") + suffix)
                text = stub.read_text(encoding="utf-8")
                for pattern, replacement in REWRITES.items():
                    text = re.sub(pattern, replacement, text)
                stubs[ROOT / package / stub.name] = text
    return stubs


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true")
    check = parser.parse_args().check
    for path, text in generate().items():
        if not check:
            path.write_text(text, encoding="utf-8", newline="\n")
        elif not path.exists() or path.read_text(encoding="utf-8") != text:
            sys.exit(f"{path.relative_to(ROOT)} is stale. Run: python scripts/stubs.py")


if __name__ == "__main__":
    main()
