"""`watch` as a real process or on a thread, and the servers that it reads from."""

import json
import os
import socket
import subprocess
import sys
import threading
from contextlib import closing, contextmanager

import pyarrow as pa
import pyarrow.csv
from fleets import TIDES, WINDOW
from served import eventually

import streamkin as sk
from streamkin.runner import Runner

TREND = ("--by", "trend", "--window", WINDOW)


def write(path, data):
    pa.csv.write_csv(pa.table(data), path)
    return path


def played(data, method=None):
    """A fleet that took all of the data without a break, and its events."""
    fleet = sk.Fleet(method or TIDES.method())
    return fleet, [event for events in fleet.play(data) for event in events]


def answer(fleet):
    snapshot = fleet.snapshot()
    return snapshot.time, snapshot.to_arrow().to_pylist(), snapshot.groups, snapshot.counts


def stored(state, method=None):
    """The fleet in a state's latest checkpoint, and the history."""
    with (
        closing(Runner(sk.Fleet(method or TIDES.method()), state=state)) as runner,
        runner.looking() as fleets,
    ):
        return fleets.parts[""], runner.history.after(0, -1)


def recovered(state, world=TIDES):
    """As `stored`, once a run with no source has replayed the journal."""
    with closing(Runner(sk.Fleet(world.method()), state=state)) as runner:
        runner.run()
    return stored(state, world.method())


def received(runner):
    with runner.looking() as fleets:
        return sum(fleet.received for fleet in fleets.parts.values())


@contextmanager
def running(runner):
    thread = threading.Thread(target=runner.run, kwargs={"stay": True})
    thread.start()
    try:
        yield runner
    finally:
        runner.stop()
        thread.join()
        runner.close()


class Watch:
    """Its output comes through pipes, so that a limit on its files does not touch it."""

    def __init__(self, *arguments, **environment):
        command, pipe = [sys.executable, "-m", "streamkin", "watch", *map(str, arguments)], subprocess.PIPE
        self.process = subprocess.Popen(
            command, stdin=pipe, stdout=pipe, stderr=pipe, text=True, env=os.environ | environment
        )
        self._out, self._err = [], []
        pairs = (self._out, self.process.stdout), (self._err, self.process.stderr)
        self._readers = [threading.Thread(target=lines.extend, args=(pipe,)) for lines, pipe in pairs]
        for reader in self._readers:
            reader.start()

    @property
    def events(self):
        return [json.loads(line) for line in self._out]

    @property
    def log(self):
        return "".join(self._err)

    def says(self, text):
        eventually(lambda: text in self.log or self.process.poll() is not None)
        assert text in self.log

    def wait(self):
        code = self.process.wait(120)
        for reader in self._readers:
            reader.join()
        return code

    def stop(self):
        self.process.terminate()
        assert self.wait() == 0, self.log

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.wait()
        assert "Traceback" not in self.log, self.log


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def server(command, port):
    def listens():
        assert process.poll() is None, f"{command[0]} ended."
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    with subprocess.Popen(
        [*map(str, command)], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    ) as process:
        try:
            eventually(listens)
            yield process
        finally:
            process.terminate()
