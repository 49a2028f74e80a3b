"""A real `transformers serve` on loopback, started once for all the slow tests that ask for it."""

import atexit
import socket
import subprocess
import sys
import tempfile
import time
from functools import cache
from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


@cache
def served_url():
    """The base URL of a server for MODEL. It stops when this process ends."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    command = [Path(sys.executable).with_name("transformers"), "serve", MODEL, "--host", "127.0.0.1"]
    with tempfile.TemporaryFile() as log:
        server = subprocess.Popen(
            [*command, "--port", str(port), "--dtype", "float32"], stdout=log, stderr=log
        )
        atexit.register(lambda: (server.kill(), server.wait()))
        deadline = time.monotonic() + 300
        while server.poll() is None and time.monotonic() < deadline:
            with socket.socket() as client:
                if client.connect_ex(("127.0.0.1", port)) == 0:
                    return f"http://127.0.0.1:{port}/v1"
            time.sleep(0.5)
        log.seek(0)
        raise RuntimeError(f"transformers serve did not start:\n{log.read().decode()[-3000:]}")
