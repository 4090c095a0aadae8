"""Starts a real llama-server for each launch line, and records what it does.

python3 oracle/ask_llama_cpp.py BUILD PROGRAM
"""

from __future__ import annotations

import argparse
import hashlib
import json
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from launches_llama_cpp import ALTERED, LINES, PRESETS, REPOSITORIES

FIXTURES = Path(__file__).resolve().parent.parent / "fixtures"
GGUFS = FIXTURES / "gguf"
COMMIT = "1" * 40
SMALL = "--host 127.0.0.1 --ctx-size 256 --parallel 1 --threads 1 --fit off --verbose"
STATISTICS = re.compile(r"statistics +(draft-\S+): .*#gen tokens = +(\d+), #acc tokens = +(\d+)")


class Hub(BaseHTTPRequestHandler):
    """As much of the hub as `-hf` asks of it."""

    def body(self) -> bytes:
        parts = self.path.partition("?")[0].removeprefix("/api/models").split("/")[1:]
        files = REPOSITORIES["/".join(parts[:2])]
        if parts[2] == "resolve":
            return (GGUFS / files[parts[4]]).read_bytes()
        if parts[2] == "refs":
            return json.dumps({"branches": [{"name": "main", "targetCommit": COMMIT}]}).encode()
        digests = {name: hashlib.sha256(name.encode()).hexdigest() for name in sorted(files)}
        tree = [{"type": "file", "path": name, "oid": own} for name, own in digests.items()]
        return json.dumps(tree).encode()

    def do_GET(self) -> None:
        try:
            status, body = 200, self.body()
        except (KeyError, IndexError):
            status, body = 404, b""
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET

    def log_message(self, *_: Any) -> None:
        pass


def first_byte_of_token(file: bytes, token: int) -> int:
    key = b"tokenizer.ggml.tokens"
    # The key is followed by two types and a count, and each text by the next one's length.
    at = file.index(key) + len(key) + 16
    for _ in range(token):
        at += 8 + int.from_bytes(file[at : at + 8], "little")
    return at + 8


def lay_out(folder: Path) -> dict[str, Any]:
    """Writes the files that the lines name, and gives what a replay needs to write them too."""
    shutil.copytree(GGUFS, folder, dirs_exist_ok=True)
    altered = {}
    for name, (source, token) in ALTERED.items():
        file = bytearray((GGUFS / source).read_bytes())
        altered[name] = {"source": source, "at": first_byte_of_token(bytes(file), token), "byte": 1}
        file[first_byte_of_token(bytes(file), token)] = 1
        (folder / name).write_bytes(file)
    for name, text in PRESETS.items():
        (folder / name).write_text(text)
    return {"altered": altered, "presets": PRESETS, "repositories": REPOSITORIES}


def request(port: int, route: str, body: dict[str, Any] | None = None) -> bool:
    data = json.dumps(body).encode() if body else None
    try:
        with urllib.request.urlopen(f"http://127.0.0.1:{port}{route}", data, timeout=10):
            return True
    except OSError:
        return False


def ask(program: Path, line: str, folder: Path, hub: str) -> dict[str, Any]:
    words = shlex.split(line)
    start = words.index("llama-server")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    prompt = json.loads((FIXTURES / "families/trained/prompts.jsonl").open().readline())
    body = {"model": "m", "prompt": prompt["input_ids"], "n_predict": 32, "temperature": 0}
    with tempfile.TemporaryDirectory() as home, tempfile.TemporaryFile() as log:
        variables = dict(word.split("=", 1) for word in words[:start])
        variables |= {"HOME": home, "MODEL_ENDPOINT": hub, "OMP_NUM_THREADS": "1"}
        command = [str(program), "--port", str(port), *SMALL.split(), *words[start + 1 :]]
        server = subprocess.Popen(
            command, cwd=folder, env=variables, stdout=log, stderr=log, start_new_session=True
        )
        while server.poll() is None and not request(port, "/health"):
            time.sleep(0.02)
        has_started = server.poll() is None
        has_answered = has_started and request(port, "/completion", body | {"ignore_eos": True})
        if server.poll() is None:
            # Its log is written by another thread.
            time.sleep(0.3)
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()
        log.seek(0)
        counts = STATISTICS.findall(log.read().decode(errors="replace"))
    ran = {name: [int(made), int(kept)] for name, made, kept in counts if int(made)}
    outcome = "served" if has_answered else "crashed" if has_started else "refused"
    return {"line": line, "outcome": outcome, "drafted_and_accepted": ran}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", help="such as b9222")
    parser.add_argument("program", type=Path, help="its llama-server")
    chosen = parser.parse_args()
    hub = ThreadingHTTPServer(("127.0.0.1", 0), Hub)
    threading.Thread(target=hub.serve_forever, daemon=True).start()
    address = f"http://127.0.0.1:{hub.server_port}/"
    with tempfile.TemporaryDirectory() as folder:
        files = lay_out(Path(folder))
        answers = [ask(chosen.program.resolve(), line, Path(folder), address) for line in LINES]
    text = "".join(json.dumps(row) + "\n" for row in [files, *answers])
    (FIXTURES / f"oracle/llama.cpp-{chosen.build}.jsonl").write_text(text)


if __name__ == "__main__":
    main()
