"""What programs can ask, and the metrics."""

import json
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families
from served import BROKEN, END, FOUNDERS, MENDED, ODD, WATCH, Service, hosts

import streamkin as sk

RULES = Path(__file__).parents[2] / "examples/alerts.yml"
LEAVERS = {ODD, "a2", *FOUNDERS}


def raised(service, gauge):
    families = text_string_to_metric_families(service.client.get("/metrics").text)
    (family,) = (family for family in families if family.name == f"streamkin_stream_{gauge}")
    return {sample.labels["stream"] for sample in family.samples if sample.value}


@pytest.fixture
def promtool(require):
    def run(*arguments, text=None):
        command = [require(shutil.which("promtool"), "promtool"), *arguments]
        done = subprocess.run(command, input=text, text=True, capture_output=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_it_gives_the_answers_of_the_library(broken):
    fleet = sk.Fleet(sk.Trend(window=60, step=1))
    events, snapshot = fleet.update(hosts(0, MENDED)), fleet.snapshot()
    found = broken.get("/snapshot")
    rows = [{name: row[name] for name in snapshot.to_arrow().column_names} for row in found["streams"]]
    assert sorted(rows, key=lambda row: row["stream"]) == snapshot.to_arrow().to_pylist()
    assert (found["summary"], len(found["groups"])) == (snapshot.summary, 3)
    assert [event["sentence"] for event in broken.get("/events")["events"]] == [e.sentence for e in events]
    detail = broken.get(f"/streams/{quote(ODD, safe='')}")
    assert detail["explanation"]["sentence"] == str(fleet.explain(ODD))
    assert [near["stream"] for near in detail["neighbours"]] == [n.stream for n in fleet.neighbours(ODD)]
    assert [event["kind"] for event in detail["events"]] == ["formed", "outlier"]


def test_streams_are_searched_with_the_outliers_first(broken):
    def found(**query):
        return [row["stream"] for row in broken.get("/streams", **query)["streams"]]

    assert found(limit=1) == found(state="outlier") == found(search="<IMG") == [ODD]
    assert set(found(left=True)) == set(found(limit=len(LEAVERS))) == LEAVERS
    assert found(offset=2, limit=3) == found()[2:5]
    assert found(search=".*") == found(group=99) == []
    assert broken.client.get("/streams/nobody").status_code == 404
    assert broken.client.get("/streams?limit=-1").status_code == 422


def test_events_are_paged_and_streamed_from_an_id(broken):
    events = broken.get("/events")["events"]
    assert broken.get("/events", after=1, limit=2)["events"] == events[1:3]
    assert broken.get("/events", limit=1)["events"] == events[-1:]
    with broken.client.stream("GET", "/events/stream", headers={"Last-Event-ID": "1"}) as answer:
        data = (json.loads(line[5:]) for line in answer.iter_lines() if line.startswith("data:"))
        assert [next(data) for _ in events[1:]] == events[1:]


def test_the_schema_describes_the_api_and_no_page_needs_a_cdn(broken):
    paths = {"/snapshot", "/streams", "/streams/{stream}", "/events", "/events/stream", "/health", "/metrics"}
    assert broken.get("/openapi.json")["paths"].keys() == {*paths, "/readings"}
    assert broken.client.get("/docs").status_code == 404


def test_promtool_accepts_the_metrics_and_the_rules_that_use_them(broken, promtool):
    metrics = broken.client.get("/metrics").text
    promtool("check", "metrics", text=metrics)
    promtool("check", "rules", RULES)
    assert set(re.findall(r"streamkin_\w+", RULES.read_text())) <= set(re.findall(r"(?m)^\w+", metrics))


def test_a_leavers_alert_lasts_through_a_restart_until_it_is_back(tmp_path):
    command, seen = (*WATCH, "--serve", 0, "--state", tmp_path), set()
    with Service(*command) as service, service.client.stream("GET", "/events/stream") as listening:
        assert service.get("/snapshot")["streams"] == []
        service.post(hosts(0, BROKEN))
        lines = listening.iter_lines()
        assert any('"formed"' in line for line in lines)
        assert raised(service, "left_peers") == set()
        for tick in range(BROKEN, MENDED, 10):
            service.post(hosts(tick, tick + 10))
            assert seen <= (seen := raised(service, "left_peers"))
        assert (seen, raised(service, "outlier")) == (LEAVERS, {ODD})
    with Service(*command) as service:
        assert raised(service, "left_peers") == LEAVERS
        service.post(hosts(MENDED, END))
        assert raised(service, "left_peers") == raised(service, "outlier") == set()
