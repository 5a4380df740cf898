"""`streamkin demo`."""

import signal
from itertools import islice

from served import Service, eventually

import streamkin as sk
from streamkin.inputs import Dataset
from streamkin.service.demo import CYCLE, METHOD, STEP, Simulation


def test_it_opens_the_page_once_there_are_groups(tmp_path):
    opener, opened = tmp_path / "browser", tmp_path / "opened"
    opener.write_text(f'#!/bin/sh\necho "$1" > "{opened}"\n')
    opener.chmod(0o755)
    with Service("demo", BROWSER=str(opener)) as demo:
        assert eventually(lambda: opened.exists() and opened.read_text().strip()) == demo.url
        assert len(demo.get("/snapshot")["groups"]) == 3
        demo.process.send_signal(signal.SIGINT)
        assert demo.process.wait(10) == 130


def test_four_things_go_wrong_within_a_minute_and_mend(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    fleet, deliveries = sk.Fleet(METHOD), Simulation(56).read(None)

    def play(seconds):
        some = islice(deliveries, int(seconds / STEP))
        return [event for delivery in some for event in fleet.update(Dataset(delivery.chunks, (), 0))]

    news = {(event.kind, event.stream) for event in play(60)}
    assert news >= {("outlier", "web-07"), ("outlier", "db-03"), ("stale", "batch-04"), ("split", None)}
    play(CYCLE - 60)
    assert sorted(group.size for group in fleet.snapshot().groups) == [8, 16, 32]
