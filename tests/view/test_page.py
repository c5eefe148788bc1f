"""The page, in Chromium. Each test fails if the page raises an error or tries to load from another host."""

import io
import re
import socket
from pathlib import Path

import numpy as np
import onnx
import pytest
from gymnasium.spaces import Discrete
from PIL import Image
from playwright.sync_api import expect

from sideline.findings.report import Finding, Report, Sensor
from sideline.findings.rules import RULES
from sideline_client import Client
from sideline_client.acting.checkpoints import checkpoint_paths, policy_folder
from tests.browser import chromium
from tests.processes import PATIENCE, eventually, read_metrics
from tests.supervisor.test_steering import PARAMETERS
from tests.toys import NUMBER, QUICK, play_signs
from tests.view.folders import append, copy_old_run, metrics_lines, viewing

MARKUP = '<img src=x onerror="throw 1">'


@pytest.fixture(scope="module")
def browser():
    expect.set_options(timeout=1000 * PATIENCE)
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    page, faults = browser.new_page(viewport={"width": 1200, "height": 700}), []
    page.set_default_timeout(1000 * PATIENCE)
    page.on("pageerror", faults.append)
    page.on("console", lambda message: "Content Security" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def port():
    """One that nothing else is given while no view listens on it."""
    with socket.socket() as holder:
        holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, True)
        holder.bind(("127.0.0.1", 0))
        yield holder.getsockname()[1]


def chart(page, title):
    return page.get_by_role("img", name=re.compile(f"^{title}: "))


@pytest.mark.timeout(600)
def test_a_live_run_appears_and_is_steered_by_keyboard(page, start_server, tmp_path, monkeypatch):
    def press(name):
        button = page.get_by_role("button", name=name, exact=True)
        expect(button).not_to_have_attribute("aria-busy", "true")
        button.press("Enter")

    def enter(label, text):
        expect(page.get_by_role("button", name=f"Set {label}")).to_have_attribute("aria-busy", "false")
        page.get_by_role("spinbutton", name=label).fill(text)
        page.keyboard.press("Enter")

    def iterate():
        before = len(read_metrics(server.run_dir))
        while len(read_metrics(server.run_dir)) == before:
            play_signs(client, squad, random)

    # A status that comes too late takes the controls away, and the focus with them.
    monkeypatch.setattr("sideline.view.run.STATUS_SECONDS", 25)
    random = np.random.default_rng(0)
    with viewing(tmp_path) as view:
        page.goto(view)
        expect(page.get_by_text("No runs yet")).to_be_visible()
        server = start_server(defaults=QUICK, parameters=PARAMETERS)
        with Client(server.address, "remote", name="arena") as client:
            squad = client.declare(NUMBER, Discrete(2), MARKUP)
            iterate()
            client.report(stage="in the cave")
            expect(page.get_by_role("row", name="arena")).to_contain_text("in the cave")
            expect(page.get_by_role("region", name="Lessons")).to_contain_text("until reward 9")

            press("Pause")
            expect(page.get_by_role("button", name="Go on")).to_be_focused()
            assert server.status()["paused"]
            press("Go on")
            eventually(lambda: not server.status()["paused"])

            enter("Learning rate", "5")
            expect(page.get_by_role("status")).to_contain_text("at most 1")
            enter("Learning rate", "0.002")
            enter("wind", "3")
            eventually(lambda: client.parameters["wind"] == 3)
            marked = re.compile("learning rate → 0.002.*wind → 3")
            expect(chart(page, "Learning rate")).to_have_accessible_name(marked)

            press("Save")
            # A new checkpoint replaces the first row's button, which must not fall between focus and key.
            expect(page.get_by_role("button", name="Save", exact=True)).to_have_attribute(
                "aria-busy", "false"
            )
            downloads = page.get_by_role("button", name="Download")
            expect(downloads).to_have_count(len(checkpoint_paths(policy_folder(server.run_dir, MARKUP))))
            with page.expect_download() as download:
                page.get_by_role("combobox", name="Format").select_option("godot")
                downloads.first.press("Enter")
            onnx.checker.check_model(Path(download.value.path()).read_bytes())
            assert download.value.suggested_filename.endswith("-godot.onnx")

        press("Stop")
        press("Yes, save and stop")
        expect(page.get_by_role("region", name="At a glance")).to_contain_text("Stopped")
        assert server.wait(PATIENCE)


def test_a_run_tells_its_trend_findings_and_sensors_with_names_as_text_in_any_window(page, tmp_path):
    run = append(tmp_path / "a & b #1", metrics_lines(range(40), MARKUP, **{f"game/{MARKUP}": 1}))
    Image.new("RGB", (6, 4)).save(picture := io.BytesIO(), "PNG")
    sensors = [
        Sensor(name=MARKUP, kind="numbers", shape=[2], low=[-3, 0], high=[7, 0], reliance=0.25),
        Sensor(name="eye", kind="camera", shape=[3, 4, 6], low=[0], high=[1], picture=picture.getvalue()),
    ]
    finding = Finding(code="constant_observation", level="warning", policy=MARKUP, message=f"{MARKUP} is 0.")
    Report(policy=MARKUP, env_steps=4000, findings=[finding], sensors=sensors).write(run)
    with viewing(tmp_path) as view:
        page.goto(view)
        expect(page.get_by_role("region", name="At a glance")).to_contain_text("It was still learning")
        expect(page.get_by_role("list", name="Findings")).to_contain_text(f"{MARKUP} is 0.")
        expect(page.get_by_role("heading", name="Something that it sees never changes")).to_be_visible()
        titled = page.evaluate("import('./words.js').then((words) => Object.keys(words.FINDINGS))")
        assert titled == [rule.__name__ for rule in RULES]
        expect(page.get_by_role("region", name="Sensors")).to_contain_text(
            re.compile("from -3 to 7.*Relied on: 25%")
        )
        expect(page.get_by_alt_text("The latest picture of eye")).to_have_js_property("naturalWidth", 6)
        expect(page.get_by_role("heading", name=MARKUP)).to_have_count(2)
        chart(page, "Return").press("ArrowRight")
        expect(chart(page, "Return")).to_contain_text("step 4,00039")

        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.get_by_role("combobox", name="Theme").select_option("Dark")
        page.set_viewport_size({"width": 360, "height": 700})
        page.reload()
        expect(chart(page, "Return")).to_be_visible()
        expect(page.locator("body")).not_to_have_css("background-color", light)
        expect(page.locator("html")).to_have_js_property("scrollWidth", 360)


def test_a_link_keeps_a_comparison(page, tmp_path):
    for name, gamma in (("x", 0.9), ("y", 0.9), ("z", 0.5)):
        copy_old_run(tmp_path / name, gamma=gamma)
    lessons = [{"value": 1, "until": {"reward": 9, "elo": None}}, 2]
    with viewing(tmp_path) as view:
        page.goto(f"{view}/#compare=x&compare=y")
        page.get_by_role("checkbox", name="Compare z").click()
        page.get_by_role("button", name="Time").click()
        expect(page).to_have_url(re.compile("compare=z&x=seconds"))
        page.reload()
        expect(chart(page, "Return")).to_have_accessible_name(re.compile("x from.*y from.*z from"))
        expect(page.get_by_role("button", name="Time")).to_have_attribute("aria-pressed", "true")
        expect(page.get_by_role("row")).to_contain_text(["Settings that differ", "xygamma 0.9", "zgamma 0.5"])
        shown = page.evaluate("async (value) => (await import('./words.js')).setting(value)", lessons)
        assert shown == "[{value: 1, until: {reward: 9}}, 2]"
        page.get_by_role("link", name="z Finished").press("Enter")
        page.get_by_role("button", name="ppo_duel").click()
        expect(chart(page, "Elo")).to_be_visible()


def test_it_asks_for_its_token_says_when_its_server_has_gone_and_recovers(page, tmp_path, port):
    run = append(tmp_path / "run", metrics_lines([1, 2]))
    with viewing(tmp_path, "secret", port) as view:
        page.goto(view)
        page.get_by_label("Token", exact=True).fill("secret")
        page.keyboard.press("Enter")
        expect(chart(page, "Return")).to_have_accessible_name(re.compile("from 1 to 2"))
        expect(page.get_by_text("Its metrics show no mistake")).to_be_visible()
    expect(page.get_by_role("alert")).to_contain_text("server has gone")
    expect(chart(page, "Return")).to_be_visible()
    append(run, metrics_lines([8], first=3))
    with viewing(tmp_path, "secret", port):
        expect(chart(page, "Return")).to_have_accessible_name(re.compile("from 1 to 8"))
        expect(page.get_by_role("alert")).to_have_count(0)
