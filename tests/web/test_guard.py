"""Who may ask."""

import socket

import httpx
import pytest
from served import WATCH, Service

TOKEN = "s3cret-" + "x" * 20
READING = "stream,time,value\nintruder,300,1\n"


def test_settings_that_cannot_work_are_refused(run):
    def refusal(*options):
        code, _, err = run(*WATCH, *options)
        assert code == 2
        return err

    assert "takes a token" in refusal("--serve", "0.0.0.0:0")
    assert "at least 16" in refusal("--serve", 0, "--token", "short")
    assert "HOST:PORT" in refusal("--serve", "70000")
    assert "s3cret" not in refusal("--serve", 0, "--webhook", "ftp://127.0.0.1/s3cret")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "already in use" in refusal("--serve", taken.getsockname()[1])


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example:80", "Sec-Fetch-Site": "same-origin"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"},
    ],
    ids=str,
)
def test_another_sites_headers_are_refused(broken, headers):
    assert broken.url.startswith("http://127.0.0.1:")
    assert broken.client.get("/snapshot", headers=headers).status_code == 403
    assert broken.client.post("/readings", headers=headers, content=READING).status_code == 403


def test_another_site_in_a_browser_can_only_link_to_the_page(broken, browser, receiver):
    page = browser.new_page()
    page.goto(receiver.url)
    read = "url => fetch(url + 'snapshot').then(answer => answer.text(), () => 'refused')"
    assert page.evaluate(read, broken.url) == "refused"
    post = "([url, body]) => fetch(url + 'readings', {method: 'POST', mode: 'no-cors', body}).catch(() => {})"
    page.evaluate(post, [broken.url, READING])
    assert broken.get("/streams", search="intruder")["total"] == 0
    page.set_content(f'<iframe src="{broken.url}"></iframe><a href="{broken.url}">link</a>')
    assert page.frames[1].locator("#summary").count() == 0
    page.click("a")
    page.wait_for_selector("#outliers article")
    page.close()


def test_a_token_is_needed_everywhere_and_shown_nowhere(browser, tmp_path):
    with Service(*WATCH, "--serve", 0, "--state", tmp_path, STREAMKIN_TOKEN=TOKEN) as service:
        client, bearer = service.client, {"Authorization": f"Bearer {TOKEN}"}
        for path in ("/", "/metrics", "/health", "/openapi.json", "/page/fleet"):
            assert client.get(path).status_code == client.get(path, auth=("", "wrong")).status_code == 401
            assert (
                TOKEN
                not in client.get(path, headers=bearer | {"Host": "ours.example"}).raise_for_status().text
            )
        for wrong in ("Bearer", f"Bearer {TOKEN}x", "Basic !", TOKEN):
            assert (
                client.post("/readings", content=READING, headers={"Authorization": wrong}).status_code == 401
            )
        assert client.post("/readings", content=READING, headers=bearer).json()["accepted"] == 1
        page = browser.new_page()
        page.goto(str(httpx.URL(service.url, username="me", password=TOKEN)))
        page.wait_for_selector("#streams td >> text=intruder")
        page.close()
    assert TOKEN not in service.log
    assert not any(TOKEN.encode() in file.read_bytes() for file in tmp_path.rglob("*") if file.is_file())
