"""The live page, in a browser."""

import pyarrow as pa
import pyarrow.compute as pc
import pytest
from playwright.sync_api import expect
from served import BROKEN, FOUNDERS, MENDED, ODD, WATCH, Service, hosts

expect.set_options(timeout=30_000)


@pytest.fixture
def visit(browser):
    """Opens a service's page. A request to anywhere else, a script's error or a dialog fails the test."""
    trouble, page = [], browser.new_page()
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("console", lambda message: "Content Security" in message.text and trouble.append(message.text))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))

    def open_page(service, width=1300):
        page.on("request", lambda request: request.url.startswith(service.url) or trouble.append(request.url))
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(service.url)
        return page

    yield open_page
    page.close()
    assert trouble == []


def test_it_follows_the_fleet_and_says_when_it_cannot(visit):
    with Service(*WATCH, "--serve", 0) as service:
        page = visit(service)
        expect(page.locator("h1")).to_contain_text("Not enough to compare")
        service.post(hosts(0, MENDED))
        expect(page.locator("#tiles b")).to_have_text(["27", "3", "1", "7", "0"])
        expect(page.locator("#outliers .name")).to_have_text([ODD])
        expect(page.locator("#groups .caption").first).to_contain_text("It left group 0")
        expect(page.locator("#events tbody")).to_contain_text(f"{ODD} is an outlier")
        expect(page.locator("#timeline")).to_be_visible()
        expect(page.locator("#pulse")).to_contain_text("Live")
    expect(page.locator("#pulse")).to_have_text("Disconnected")
    assert page.locator("img").count() == 0


def test_a_stream_is_found_and_shown_against_its_peers_on_a_phone(visit, broken):
    page = visit(broken, width=360)
    page.click("#groups .detail a >> nth=0")
    expect(page.locator("#streams output")).to_have_text("5 streams")
    assert sorted(page.locator("#streams td:first-child").all_inner_texts()) == FOUNDERS
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    page.fill("#jump input", "<IMG")
    page.press("#jump input", "Enter")
    expect(page.locator("dialog .sentence")).to_contain_text(f"{ODD} left group 0")
    expect(page.locator("dialog .scatterlayer .trace")).to_have_count(3)
    assert page.evaluate("stream.scrollWidth <= stream.clientWidth")
    neighbour = page.inner_text("#near a >> nth=0")
    page.click("#near a >> nth=0")
    expect(page.locator("dialog .name")).to_have_text(neighbour)
    page.click("#close")
    expect(page).to_have_url(broken.url)


def test_each_part_has_its_own_page_snapshot_and_series(visit):
    east = hosts(0, MENDED)
    west = hosts(0, BROKEN)
    west = west.set_column(0, "stream", pc.binary_join_element_wise("west", west["stream"], "-"))
    with Service(*WATCH, "--serve", 0, "--within", "region") as service:
        assert service.client.get("/snapshot").json() == {"detail": "No reading has come yet."}
        for name, table in (("east", east), ("west", west)):
            service.post(table.append_column("region", pa.repeat(name, len(table))))
        page = visit(service)
        expect(page.locator("#within option")).to_have_text(["east (7 apart)", "west"])
        page.select_option("#within", "west")
        expect(page.locator("#groups .labels")).to_have_text(["region=west"] * 2)
        expect(page.locator("#tiles b")).to_have_text(["27", "2", "0", "0", "0"])
        assert [g["labels"] for g in service.get("/snapshot", within="west")["groups"]] == [
            {"region": "west"}
        ] * 2
        series = 'streamkin_stream_left_peers{region="east",stream="a2",within="east"} 1'
        assert series in service.client.get("/metrics").text
