"""The page in a real Chromium, against a running door."""

import re

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from edgeface_runtime.store.store import Store
from tests.pages import PASSWORD, door_with_page
from tests.scenes import standing, turning
from tests.servers import MjpegServer, wait_for

pytestmark = pytest.mark.slow
SCREENS = {
    "phone": {"viewport": {"width": 340, "height": 680}, "is_mobile": True, "has_touch": True, "color_scheme": "dark"},
    "laptop": {"viewport": {"width": 1280, "height": 720}},
}
expect.set_options(timeout=40_000)
#: Whether the live picture has any of the box's green, in a scene that is all grey.
HAS_BOX = """() => {
    const picture = document.querySelector("#viewer img"), canvas = new OffscreenCanvas(640, 480).getContext("2d");
    if (!picture.naturalWidth) return false;
    canvas.drawImage(picture, 0, 0);
    const pixels = canvas.getImageData(0, 0, 640, 480).data;
    return pixels.some((red, index) => index % 4 == 0 && pixels[index + 1] > red + 60);
}"""


@pytest.fixture
def tab(program):
    """Opens a door's page, logged in. Afterwards no script may have failed, and nothing have come from elsewhere."""
    faults = []

    def log_in(web, screen):
        web.credentials.set_password(PASSWORD)
        page = browser.new_page(base_url=web.url, ignore_https_errors=True, **SCREENS[screen])
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        page.on("request", lambda sent: web.url in sent.url or faults.append(sent.url))
        page.goto("/")
        check(page)
        page.keyboard.type(PASSWORD)
        page.keyboard.press("Enter")
        expect(page.get_by_alt_text("The camera's view")).to_be_visible()
        return page

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"))
        yield log_in
    assert not faults


def check(page):
    """It fits the screen, and breaks no rule of accessibility that a program can find."""
    page.wait_for_load_state()
    assert page.evaluate("document.documentElement.scrollWidth") <= page.viewport_size["width"]
    found = Axe().run(page)
    assert not found.violations_count, found.generate_report()


def said(page, text):
    expect(page.get_by_role("alert")).to_contain_text(text)
    check(page)


def press(page, name, role="button"):
    page.get_by_role(role, name=name, exact=True).click()


@pytest.mark.parametrize("screen", SCREENS)
def test_a_new_admin_runs_the_door(tab, screen, tmp_path, model, face, bob, log):
    camera = MjpegServer(turning(face))
    with camera, door_with_page(tmp_path, model, camera.url, top="", host="0.0.0.0") as web:
        page = tab(web, screen)
        wait_for(lambda: page.evaluate(HAS_BOX))
        check(page)
        press(page, "Enrol a person", "link")
        page.get_by_label("Name", exact=True).fill("Ada")
        page.get_by_label("They agree").check()
        press(page, "Start at the camera")
        expect(page.get_by_text("Move your head slowly")).to_be_in_viewport()
        expect(page.get_by_role("progressbar")).to_be_in_viewport()
        said(page, "Ada is enrolled")

        press(page, "Live", "link")
        press(page, "Try me")
        said(page, "The door would open for Ada")
        assert web.levels() == [1]

        page.goto("/enrol")
        page.get_by_label("Name", exact=True).fill("Bob" * 30)
        page.get_by_label("They agree").check()
        page.locator("[type=file]").set_input_files(web.config)
        press(page, "Enrol from the photos")
        said(page, "door.toml: not a picture")
        page.locator("[type=file]").set_input_files(bob[:3])
        press(page, "Enrol from the photos")
        said(page, "from 3 new pictures")

        web.claim(badge="007")
        press(page, "Log", "link")
        check(page)
        press(page, "Give this badge to…", "link")
        check(page)
        press(page, "Give it to Ada")
        said(page, "badge 007 added")
        press(page, "Remove…", "link")
        check(page)

        press(page, "Door", "link")
        expect(page.get_by_text("pixels wide")).to_be_visible()
        press(page, "Open now")  # Playwright answers its question with no.
        page.once("dialog", lambda question: question.accept())
        press(page, "Open now")
        said(page, "told to open")
        web.wait_for_pulses(1)
        with page.expect_download() as download:
            press(page, "Download a backup")
        with Store(download.value.path()) as backup:
            assert backup.people.badge_holder("007") == "Ada" and len(log(event="open_now", source="page")) == 1


def test_it_works_by_keyboard_and_never_passes_an_old_picture_for_the_present(tab, web, door, camera, face):
    page = tab(web, "laptop")

    def tab_to(text):
        for _ in range(30):
            page.keyboard.press("Tab")
            if page.evaluate("document.activeElement.textContent.trim() || document.activeElement.name") == text:
                return
        pytest.fail(f"the keyboard does not reach {text}")

    def follow(text):
        tab_to(text)
        with page.expect_navigation():
            page.keyboard.press("Enter")

    for step in ("People", "ada", "Suspend"):
        follow(step)
    expect(page.get_by_role("alert")).to_be_focused()
    assert door.people()[0].suspended

    camera.show(standing(face * 0 + 90))
    for step in ("People", "Enrol a person"):
        follow(step)
    tab_to("consent")
    page.keyboard.press("Space")
    page.get_by_label("Name", exact=True).press_sequentially("Bob\n")
    expect(page.get_by_role("button", name="Start at the camera")).to_be_enabled()
    tab_to("Start at the camera")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Look at the camera")).to_be_visible()
    page.keyboard.press("Enter")
    said(page, "Cancelled")

    follow("Live")
    camera.silent = True
    expect(page.get_by_text("Cannot decide", exact=True)).to_be_visible()
    expect(page.get_by_alt_text("The camera's view")).to_be_hidden()
    web.credentials.revoke_password()
    expect(page).to_have_url(re.compile("/login$"))
