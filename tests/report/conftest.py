import numpy as np
import pytest

import streamkin as sk


@pytest.fixture(scope="session")
def waves():
    """Makes a wide table of eight sines and eight cosines. From tick 150 the first sine, `odd`, climbs."""

    def make(odd="odd"):
        ticks, random = np.arange(200), np.random.default_rng(0)
        table = {f"sin{n}": np.sin(ticks / 5) + random.normal(0, 0.1, 200) for n in range(8)}
        table |= {f"cos{n}": np.cos(ticks / 9) + random.normal(0, 0.1, 200) for n in range(8)}
        table[odd] = table.pop("sin0") + np.maximum(ticks - 150, 0) / 6
        return {"time": ticks} | table

    return make


@pytest.fixture(scope="session")
def snapshot(waves):
    return sk.cluster(waves(), sk.Trend(window=200))


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a snapshot's report with every figure drawn. Any request, error or dialog fails the test."""
    path, trouble, page = tmp_path / "report.html", [], browser.new_page()
    page.on("request", lambda request: request.url == path.as_uri() or trouble.append(request.url))
    page.on("console", lambda message: message.type == "error" and trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))

    def open_report(snapshot, width=1200, **options):
        snapshot.report(path, **options)
        page.set_viewport_size({"width": width, "height": 900})
        page.goto(path.as_uri())
        page.evaluate("dispatchEvent(new Event('beforeprint'))")
        return page

    yield open_report
    page.close()
    assert trouble == []
