"""The web map in Chromium."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from playwright.sync_api import expect, sync_playwright

from interop.conftest import Serve, feed, map_url, samples

HOSTILE = '<img src=x onerror="document.title=1">'
TOKEN = "0123456789abcdef"
#: The mean column of the canvas's pixels that have the first tag's colour.
COLUMN_OF_TAG = """() => {
  const canvas = document.querySelector("canvas");
  const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
  let [sum, count] = [0, 0];
  for (let at = 0; at < data.length; at += 4) {
    if (data[at] === 0x2f && data[at + 1] === 0x81 && data[at + 3] === 255) [sum, count] = [sum + at / 4 % canvas.width, count + 1];
  }
  return sum / count;
}"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser() -> Iterator[Any]:
    chromium = shutil.which("chromium") or pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--no-proxy-server"])


def column_of_tag(page: Any, beyond: float) -> float:
    for _ in range(300):
        if (column := float(page.evaluate(COLUMN_OF_TAG))) > beyond:
            return column
        page.wait_for_timeout(100)
    raise AssertionError(f"the tag was not drawn beyond column {beyond}")


@pytest.mark.parametrize("size", [(1000, 600), (390, 760)], ids=["desktop", "phone"])
def test_tags_move_and_their_names_stay_text(serve: Serve, tmp_path: Path, browser: Any, size: tuple[int, int]) -> None:
    (tmp_path / "token").write_text(TOKEN)
    (tmp_path / "plan.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="20" height="8"/>')
    plan = ["--floor-plan=plan.svg", "--floor-plan-bounds=0,0,20,8"]
    service = serve("--output=http://:0", "--token-file=token", "--method=trilateration", *plan)
    url, requests, errors = map_url(service), list[str](), list[object]()
    page = browser.new_page(viewport={"width": size[0], "height": size[1]})
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.on("console", lambda message: errors.extend([message.text] if message.type == "error" else []))
    page.goto(f"{url}?token={TOKEN}")
    expect(page.locator("#connection")).to_have_text("live")

    feed(service, samples(HOSTILE, range(12)))
    expect(page.locator("#tags .name")).to_have_text(HOSTILE)
    expect(page.locator("#tags .place")).to_contain_text("2.80, 2.30")
    expect(page.locator("#links tr")).to_have_count(4)
    start = column_of_tag(page, beyond=0)
    feed(service, samples(HOSTILE, range(12, 152)) + b'{"t":1,"anchor":"<img src=x>","range":1}\n')
    expect(page.locator("#tags .place")).to_contain_text("14.00, 6.50")
    column_of_tag(page, beyond=start + size[0] / 4)
    expect(page.locator("#links tr").first).to_contain_text("10.0 Hz0%")
    expect(page.locator("#notices")).to_contain_text("<img src=x>")

    assert page.locator("aside img").count() == 0 and page.title() == "rangefuse" and page.url == url
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    assert errors == [] and url + "floor-plan" in requests and all(request.startswith(url) for request in requests)
    service.kill()
    expect(page.locator("#connection")).to_have_text("offline")
    page.close()
