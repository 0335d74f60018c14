import shutil
from pathlib import Path

import pytest
from editing.fakes import Fake
from playwright.sync_api import expect, sync_playwright

from ladida import Draft

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("there is no chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def page(browser):
    """It fails the test if a script throws or the page breaks its own security policy."""
    page, faults = browser.new_page(reduced_motion="reduce"), []
    page.set_default_timeout(60_000)
    page.on("pageerror", faults.append)
    page.on("console", lambda line: line.type == "error" and "Failed to load" not in line.text and faults.append(line))
    yield page
    page.close()
    assert faults == []


def settled(page):
    """The text of each unit, once every action is done."""
    expect(page.locator("body")).to_have_attribute("aria-busy", "false")
    return page.locator(".unit").all_text_contents()


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)
    return settled(page)


def test_generate_pin_reroll_undo_reload_and_save(page, serve, model, tmp_path):
    port = serve(model, path := tmp_path / "new.md")
    assert "default-src 'none'" in page.goto(f"http://127.0.0.1:{port}/").headers["content-security-policy"]
    page.get_by_label("Seed").fill("1")
    page.get_by_label("Sentences").fill("6")
    page.get_by_role("button", name="Generate").click()
    document = model.generate(seed=1, sentences=6)[0]
    written = settled(page)
    assert written == [unit.content for unit in Draft(document).document.units]
    expect(page.locator(".tile.placed")).to_have_count(len(written) - 2)

    page.locator(".unit").nth(1).click()
    page.get_by_role("button", name="Pin").click()
    page.get_by_role("navigation").get_by_role("button", name="Cause").click()
    page.get_by_role("button", name="Reroll section").click()
    rerolled = settled(page)
    assert rerolled != written
    assert rerolled[:2] == written[:2]
    assert rerolled[rerolled.index("Fix") :] == written[written.index("Fix") :]
    page.get_by_role("button", name="Undo").click()
    assert settled(page) == written

    page.reload()
    expect(page.locator(".unit.pinned")).to_have_text(written[1])
    assert not path.exists()
    page.get_by_role("button", name="Save").click()
    expect(page.locator("#saved")).to_have_text("Saved")
    assert (path.read_text(), Draft(path).pinned) == (str(document), (2,))
    page.get_by_role("button", name="Redo").click()
    assert settled(page) == rerolled == [unit.content for unit in Draft(path).document.units]


def test_by_keyboard_in_a_narrow_window_with_a_token_and_text_stays_text(page, serve, tmp_path):
    markup = "It said <img src=x onerror=alert(1)> and <script>alert(2)</script> there."
    original = f"\ufeff# <i>Cause</i>\r\n\r\nThe pump leaked. {markup}".encode()
    (path := tmp_path / "<b>.md").write_bytes(original)
    port = serve(model := Fake("One way.", "<u>Another</u> way."), token="sixteen-characters")
    page.set_viewport_size({"width": 360, "height": 640})
    page.goto(f"http://127.0.0.1:{port}/#token=sixteen-characters")
    expect(page.get_by_label("Begin with")).to_be_focused()
    expect(page.get_by_label("Sentences")).to_be_hidden()
    page.locator("#file").set_input_files(path)
    expect(page.locator(".unit")).to_have_text(opened := ["<i>Cause</i>", "The pump leaked.", markup])

    assert press(page, "ArrowRight", "ArrowDown", "-", "c") == opened
    assert model.calls[0].strength == 0.6
    expect(page.locator("#choices span").nth(1)).to_have_text("<u>Another</u> way.")
    assert page.locator("i, u, #desk img, body script").count() == 0
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert press(page, "2")[1] == "<u>Another</u> way."
    press(page, "e")
    page.keyboard.press("Control+a")
    page.keyboard.type("Pure prose.")
    assert press(page, "Enter")[1] == "Pure prose."
    assert press(page, "p", "r")[1] == "Pure prose."
    expect(page.get_by_role("status")).to_contain_text("Unit 2 is pinned")
    assert len(press(page, "p", "x")) == 5

    model.held = True
    page.keyboard.press("r")
    expect(page.get_by_role("status")).to_have_text("Rerolling…")
    assert len(press(page, "Escape")) == 5
    assert press(page, "u", "u", "Control+z") == opened
    with page.expect_download() as download:
        press(page, "Control+s")
    assert Path(download.value.path()).read_bytes() == original
