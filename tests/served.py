"""The command as a real process, a fleet to post to it, and a receiver for its webhooks."""

import json
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import numpy as np
import pyarrow as pa

WATCH = ("watch", "--by", "trend", "--window", 60, "--step", 1)
ODD = 'a/1 <img src=x onerror=alert(1)> "&\\'
BROKEN, MENDED, END = 150, 300, 480
FOUNDERS = ["a3", "a4", "a5", "a6", "a7"]


def hosts(start, stop):
    """Two groups. While things are broken, ODD is stuck, a2 follows the b's, and the founders split off."""
    ticks = np.arange(END)
    broken = (ticks >= BROKEN) & (ticks < MENDED)
    a, b, c = np.sin(ticks / 3), np.cos(ticks / 5), ticks % 11 / 4
    loads = {f"a{n}": a for n in range(8, 20)} | {f"b{n}": b for n in range(8)} | {ODD: a}
    loads |= {"a2": np.where(broken, b, a)} | dict.fromkeys(FOUNDERS, np.where(broken, c, a))
    random = np.random.default_rng(0)
    values = {name: load + random.normal(0, 0.05, END) for name, load in loads.items()}
    values[ODD][broken] = 0
    return pa.table(
        {
            "stream": list(values) * (stop - start),
            "time": np.repeat(ticks[start:stop], len(values)),
            "value": np.array([*values.values()]).T[start:stop].ravel(),
        }
    )


def arrow(table):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def eventually(check, patience=90):
    """Long enough for kernels to compile."""
    deadline = time.monotonic() + patience
    while not (found := check()):
        assert time.monotonic() < deadline, "It did not happen."
        time.sleep(0.05)
    return found


class Service:
    def __init__(self, *arguments, **environment):
        self._log = tempfile.NamedTemporaryFile()  # noqa: SIM115
        command = [sys.executable, "-m", "streamkin", *map(str, arguments)]
        self.process = subprocess.Popen(
            command, stdout=subprocess.DEVNULL, stderr=self._log, env=os.environ | environment
        )
        eventually(lambda: "page is at" in self.log or self.process.poll() is not None)
        assert "page is at" in self.log, self.log
        self.url = re.search(r"page is at (\S+)", self.log)[1]
        self.client = httpx.Client(base_url=self.url, timeout=90, trust_env=False)

    @property
    def log(self):
        with open(self._log.name) as file:
            return file.read()

    def get(self, path, **query):
        return self.client.get(path, params=query).raise_for_status().json()

    def post(self, table):
        return self.client.post("/readings", content=arrow(table)).raise_for_status().json()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.client.close()
        self.process.terminate()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
        assert "Traceback" not in self.log, self.log


class Receiver:
    """Answers each post with `status(body)`, and keeps those that it accepts. A GET gives an empty page."""

    def __init__(self):
        self.status, self.accepted, self.attempts = lambda body: 200, [], 0
        receiver = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                status = receiver.status(body)
                receiver.attempts += 1
                receiver.accepted += [body] * (status == 200)
                if status:  # else it hangs up, as a dying server does
                    self._answer(status)

            def do_GET(self):
                self._answer(200)

            def _answer(self, status):
                self.send_response(status)
                self.send_header("Content-Type", "text/html")
                self.end_headers()

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}/"
        threading.Thread(target=self.server.serve_forever, args=(0.02,), daemon=True).start()

    @property
    def events(self):
        return [event for body in self.accepted for event in body["events"]]
