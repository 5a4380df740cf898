"""The report, in a browser."""

import numpy as np

import streamkin as sk

MARKUP = "<img src=x onerror=alert(1)>"


def test_it_leads_with_the_findings_and_draws_everything(opened, snapshot):
    page = opened(snapshot)
    assert page.inner_text("h1") == snapshot.summary
    assert page.inner_text("#findings li >> nth=0").startswith("odd stands apart")
    assert page.locator("nav a").all_inner_texts() == ["Outliers (1)", "Groups (2)", "Map", "Streams"]
    assert page.locator(".js-plotly-plot").count() == 4
    assert page.locator("#outliers .shapelayer path").count() == 1


def test_ids_stay_text_in_the_report_of_a_replay(opened, waves):
    name = f"{MARKUP}</script><b>$x</b>"
    fleet = sk.Fleet(sk.Trend(window=100))
    list(fleet.play(waves(odd=name)))
    page = opened(fleet.snapshot(), title=MARKUP)
    for place in ("#findings", "#outliers h3", "#events tbody", "#streams tbody", "#map .textpoint"):
        assert name in page.text_content(place), place
    page.locator("#map .point").last.hover(force=True)
    assert name in page.text_content("#map .hovertext")
    assert page.inner_text("#title") == MARKUP
    assert page.locator("img").count() == 0
    assert page.locator("#timeline .js-plotly-plot").count() == 2


def test_the_table_is_searched_and_narrowed_to_a_group(opened, snapshot):
    page = opened(snapshot)
    page.fill("#streams input", "SIN3")
    assert page.locator("#streams td:first-child").all_inner_texts() == ["sin3"]
    page.click("#groups a >> nth=0")
    assert sorted(page.locator("#streams td:first-child").all_inner_texts()) == snapshot.members(0)


def test_a_large_fleet_fits_a_phone_and_puts_few_rows_on_the_page(opened):
    count, readings = 20_000, 12
    streams = np.repeat(np.arange(count), readings)
    values = 20 * (streams % 2) + np.random.default_rng(0).normal(size=(2, len(streams)))
    data = {"stream": streams + 2**60, "time": np.tile(np.arange(readings), count)}
    page = opened(sk.cluster(data | {"a": values[0], "b": values[1]}, sk.Density()), width=375)
    assert page.evaluate("document.documentElement.scrollWidth") == 375
    assert page.inner_text("#streams output") == "20,000 streams"
    assert page.locator("#streams tbody tr").count() == 20
    page.fill("#streams input", str(2**60 + 12_345))
    assert page.inner_text("#streams output") == "1 stream"


def test_with_nothing_to_draw_it_says_why(opened):
    page = opened(sk.cluster({"time": [1, 2, 3, 4], "a": [1, 2, 3, 5]}, sk.Trend()))
    assert page.inner_text("h1").startswith("Not enough to compare")
    assert page.locator("nav a").all_inner_texts() == ["Streams"]
