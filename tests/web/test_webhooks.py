"""Webhooks, to a receiver that fails in several ways."""

import pyarrow.csv
import pytest
from served import BROKEN, MENDED, WATCH, Service, eventually, hosts


@pytest.fixture
def replay(run, tmp_path, receiver):
    """Watches a file to its end, and gives the number of events."""

    def watch(*options):
        pyarrow.csv.write_csv(hosts(0, MENDED), tmp_path / "hosts.csv")
        code, out, err = run(*WATCH, tmp_path / "hosts.csv", "--webhook", receiver.url, *options)
        assert code == 0, err
        return len(out.splitlines())

    return watch


def test_a_dead_webhook_is_reported_and_loses_nothing_even_to_a_kill(receiver, tmp_path):
    command = (*WATCH, "--serve", 0, "--state", tmp_path, "--webhook", f"{receiver.url}s3cret")
    with Service(*command) as first:
        first.post(hosts(0, BROKEN))
        eventually(lambda: len(receiver.events) == first.get("/events")["last"])
        receiver.status = lambda body: None
        first.post(hosts(BROKEN, MENDED))
        problems = eventually(lambda: first.get("/health")["problems"])
        assert "The webhook cannot be reached" in problems["webhook"]
        assert 'streamkin_problem{part="webhook"} 1' in first.client.get("/metrics").text
        first.process.kill()
    receiver.status = lambda body: 500
    with Service(*command) as second:
        eventually(lambda: "answered 500" in second.log)
        receiver.status = lambda body: 200
        eventually(lambda: second.get("/health")["status"] == "ok")
        stored = second.get("/events")
        eventually(lambda: len(receiver.events) >= stored["last"])
    assert receiver.events == [e | {"id": f"{stored['history']}-{e['id']}"} for e in stored["events"]]
    assert "cannot be reached" in first.log
    assert "s3cret" not in first.log + second.log + str(problems)
    assert not any(b"s3cret" in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())


def test_what_is_too_large_is_sent_in_smaller_parts_before_the_end(replay, receiver):
    def status(body):
        events = body["events"]
        return 413 if len(events) > 1 or len(events[0]["details"].get("streams", ())) > 10 else 200

    receiver.status = status
    count = replay()
    assert [int(event["id"].split("-")[1]) for event in receiver.events] == list(range(1, count + 1))
    assert receiver.events[0]["details"]["count"] == 19


def test_slack_gets_sentences_in_which_ids_stay_text(replay, receiver):
    count = replay("--webhook-format", "slack")
    text = "\n".join(body["text"] for body in receiver.accepted)
    assert len(text.splitlines()) == count
    assert 'a/1 &lt;img src=x onerror=alert(1)&gt; "&amp;\\ is an outlier from group 0' in text
    assert all(body["mrkdwn"] is False for body in receiver.accepted)
