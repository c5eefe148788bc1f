import os
import re
import subprocess

import pytest

from tests.processes import PATIENCE, ROOT

GRPCURL_BIN = ROOT / ".venv-grpcurl" / "bin"


@pytest.mark.skipif(not GRPCURL_BIN.exists(), reason=".ci/run installs grpcurl")
def test_the_documented_exchange_gets_an_action(shared_server):
    page = (ROOT / "docs" / "protocol.md").read_text(encoding="utf-8")
    script = re.search(r"(?s)```sh\n(grpcurl .*?)```", page)[1].replace(
        "127.0.0.1:9900", shared_server.address
    )
    assert shared_server.address in script
    environment = os.environ | {"PATH": str(GRPCURL_BIN)}
    output = subprocess.check_output(script, shell=True, env=environment, text=True, timeout=PATIENCE)
    assert re.findall(r'^  "(\w+)"', output, re.MULTILINE) == ["welcome", "assignment", "actions"]
    assert re.search(r'"(AAAAAA|AACAPw|AAAAQA)=="', output)
