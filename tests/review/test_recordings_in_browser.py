"""The page for recordings, used as a person would, in Chromium and against the real command."""

import json
import subprocess
import sys
from contextlib import contextmanager

import av
import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import ddlearn
from ddlearn.recordings.annotations import FOLDER, Annotations
from ddlearn.recordings.journal import Journal
from tests.browser import chromium

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"
PATIENCE = 60_000
READS = ("state", "recordings", "timeline", "places", "queue")
# Resolves to the column of the white line in the frame on show.
FRAME_NUMBER = """async () => {
  const video = document.querySelector("video");
  while (video.seeking || video.readyState < 2) await new Promise(requestAnimationFrame);
  const pen = new OffscreenCanvas(video.videoWidth, video.videoHeight).getContext("2d");
  pen.drawImage(video, 0, 0);
  const greens = pen.getImageData(0, 8, video.videoWidth, 1).data.filter((_, at) => at % 4 === 1);
  return greens.indexOf(Math.max(...greens));
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def new_tab(browser):
    context, faults = browser.new_context(viewport={"width": 1100, "height": 700}), []
    context.set_default_timeout(PATIENCE)
    context.on("weberror", lambda error: faults.append(error.error))
    context.on("dialog", faults.append)
    context.on("request", lambda r: "//127.0.0.1:" in r.url or faults.append(r.url))

    def opened(url):
        page = context.new_page()
        page.goto(url)
        expect(page.locator("#timeline")).to_have_attribute("data-recording", "recordings/0")
        return page

    yield opened
    context.close()
    assert not faults


@contextmanager
def command(*arguments):
    """Run ddlearn review, yield its link, and kill it without warning."""
    line = [sys.executable, "-m", "ddlearn", "review", *arguments, "--no-browser", "--json"]
    with subprocess.Popen(line, stdout=subprocess.PIPE) as process:
        try:
            yield json.loads(process.stdout.readline())["url"]
        finally:
            process.kill()


def stored(store, number=0):
    recording = ddlearn.index(store)._recordings[number]
    annotations = Annotations(Journal(recording.location, FOLDER))
    return annotations.marked(recording), annotations.zones(recording)


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


@contextmanager
def saving(page):
    with page.expect_request(lambda r: r.url.split("/")[-1] not in READS and r.method == "POST"):
        yield
    expect(page.locator("#saved")).to_have_text("Saved in the store")


def drag(page, selector, start, end):
    """Drag between two places, given as shares of an element."""
    box = page.locator(selector).bounding_box()
    for (x, y), button in ((start, page.mouse.down), (end, page.mouse.up)):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
        button()


def drag_seconds(page, start, end):
    drag(page, "#timeline", (start / 16, 0.4), (end / 16, 0.4))


def click_mark(page, time):
    drag(page, "#timeline", *[(time / 16, 0.82)] * 2)


def test_marking_correcting_retraining_and_restarting(new_tab, store, yard, tmp_path):
    first, second = yard[1][:2].itertuples()
    with command(store) as url:
        page = new_tab(url)
        drag_seconds(page, first.start, first.end + 2)
        drag(page, "#overlay", (0.25, 0.5), (0.75, 1))
        press(page, "a")
        page.keyboard.type(MARKUP)
        with page.expect_request("**/decide"):
            press(page, "Enter")
        expect(page.locator("#selected")).to_contain_text("Nothing is selected")
        (mark,) = stored(store)[0].marks
        assert mark.label == MARKUP
        np.testing.assert_allclose(mark.box, (32, 48, 64, 48), atol=1)
        assert not stored(store)[0].background().any()

        click_mark(page, first.start + 1)
        with saving(page):
            drag_seconds(page, first.end + 2, first.end)
        with saving(page):
            page.get_by_role("button", name="Delete").click()
        assert stored(store)[0].marks == []
        with saving(page):
            press(page, "Control+z")
        drag_seconds(page, second.start, second.end)
        with saving(page):
            press(page, "1")
        with saving(page):
            press(page, "w")
        marked, _ = stored(store)
        truth = [(first.start, first.end), (second.start, second.end)]
        np.testing.assert_allclose([mark[1:3] for mark in marked.marks], truth, atol=0.05)
        assert marked.watched == [(0, 16)]

        other = new_tab(url)
        other.get_by_role("tab", name="Classes").click()
        expect(other.locator("#class-buttons")).to_have_text(f"{MARKUP}1")
        other.locator("#classes input").fill("fall")
        with saving(other):
            press(other, "Enter")
        other.close()
        expect(page.locator("#class-buttons")).to_have_text("fall1")

        press(page, "t")
        expect(page.locator("#summary")).to_contain_text("Held out: 2 of 2 found")
        expect(page.locator("body")).to_have_attribute("data-jobs", "")
        page.select_option("#kind", "found")
        expect(page.locator("#queue li")).to_have_count(4)
        press(page, "ArrowDown")
        for left, key in ((3, "a"), (2, "n")):
            with saving(page):
                press(page, key)
            expect(page.locator("#queue li")).to_have_count(left)
        others = [stored(store, number)[0] for number in (1, 2)]
        assert sum(len(one.marks) for one in others) == 1
        assert sum(one.background().sum() for one in others) >= 3
        assert not any(one.is_watched().all() for one in others)
        press(page, "t")
        expect(page.locator("#summary")).to_contain_text("Before: 2 of 2 found")
        expect(page.locator("body")).to_have_attribute("data-jobs", "")
        summary = page.locator("#summary").text_content()

    press(page, "a")
    expect(page.locator("#saved")).to_have_text("Not saved")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    assert [stored(store, number)[0].marks for number in (1, 2)] == [one.marks for one in others]

    with command(store) as url:
        page = new_tab(url)
        expect(page.locator("#summary")).to_have_text(summary)
        with saving(page):
            press(page, "Control+z")
        with saving(page):
            press(page, "Control+Shift+z")
        assert [stored(store, n)[0].watched for n in (1, 2)] == [one.watched for one in others]
        with saving(page):
            press(
                page, "x", "ArrowLeft", "ArrowLeft", "Shift+ArrowDown", "Shift+ArrowDown", "Enter"
            )
        assert stored(store)[1].ignore == ((38, 34, 38, 34),)
        page.get_by_role("tab", name="Model").click()
        page.locator("#threshold").fill("0.7")
        expect(page.locator("#command")).to_contain_text("--threshold 0.7 --ignore 38,34,38,34")
        for name in ("Save model", "Save event table"):
            with page.expect_download() as download:
                page.get_by_role("button", name=name).click()
            download.value.save_as(tmp_path / download.value.suggested_filename)
    assert ddlearn.load_model(tmp_path / "events.model").classes.tolist() == ["fall"]
    assert (pd.read_csv(tmp_path / "events.csv")["label"] == "fall").sum() == 3


def test_the_keys_alone_mark_trim_relabel_and_find_more(new_tab, store, yard):
    with ddlearn.review(store, events=yard[1][:1], browser=False) as served:
        page = new_tab(served.url)
        expect(page.locator("video")).to_have_js_property("readyState", 4)
        press(page, "Shift+ArrowRight", "Shift+ArrowRight", "i", *["ArrowRight"] * 15, "o", "c")
        page.keyboard.type("other")
        with page.expect_request("**/decide"):
            press(page, "Enter")
        expect(page.locator("#selected")).to_contain_text("Nothing is selected")
        assert stored(store)[0].marks[1] == ("other", 10, 11.525, None)

        page.reload()
        expect(page.locator("#clock")).to_contain_text("0:11.5")
        expect(page.locator("video")).to_have_js_property("readyState", 4)
        expect(page.locator("#timeline")).to_have_attribute("data-recording", "recordings/0")
        press(page, "[")
        expect(page.locator("#selected")).to_contain_text("other, 0:10.0 to 0:11.5")
        with saving(page):
            press(page, "1")
        press(page, "Space")
        drag(page, "#timeline", *[(10.5 / 16, 0.05)] * 2)
        with saving(page):
            press(page, "i")
        assert stored(store)[0].marks[1][:2] == ("fall", pytest.approx(10.5, abs=0.05))
        press(page, "m")
        expect(page.locator("#queue li").first).to_contain_text("likeness")

        with saving(page):
            press(page, "z", "Enter")
        assert stored(store)[1].zones
        page.locator("#overlay").get_by_text("zone").click()
        with saving(page):
            press(page, "Delete")
        assert not stored(store)[1]


def test_any_footage_plays_seeks_and_steps_or_is_said_to_be_gone(new_tab, tmp_path):
    (folder := tmp_path / "videos").mkdir()
    codecs = {"0.mp4": "libx264", "1.avi": "mpeg4", "2.mp4": "mpeg4", "3 <b>.mp4": "libx264"}
    for name, codec in codecs.items():
        with av.open(str(folder / name), "w") as container:
            stream = container.add_stream(codec, 10, height=32, width=160)
            for number in range(160):
                frame = np.full((32, 160, 3), (200, 0, 30 + int(name[0]) * 9), np.uint8)
                frame[:, number] = 255
                container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, "rgb24")))
            container.mux(stream.encode())
    with ddlearn.review(folder, store=tmp_path / "index.zarr", browser=False) as served:
        (folder / "3 <b>.mp4").unlink()
        page = new_tab(served.url)
        page.get_by_role("tab", name="Recordings").click()
        for name in list(codecs)[:3]:
            page.locator("#recordings").get_by_text(name).click()
            expect(page.locator("#name")).to_have_text(name)
            expect(page.locator("video")).to_have_js_property("readyState", 4)
            assert page.evaluate(FRAME_NUMBER) == 0
            is_converted = page.locator("video").get_attribute("src").startswith("blob:")
            assert is_converted == (codecs[name] == "mpeg4")
            drag(page, "#timeline", *[(11.95 / 16, 0.05)] * 2)
            assert page.evaluate(FRAME_NUMBER) == 119
            for key, number in [("ArrowRight", 120), ("ArrowRight", 121), ("Shift+ArrowLeft", 71)]:
                press(page, key)
                assert page.evaluate(FRAME_NUMBER) == number
            page.select_option("#speed", "8")
            press(page, "Space")
            expect(page.locator("video")).to_have_js_property("ended", True)
            assert page.evaluate(FRAME_NUMBER) == 159
        page.locator("#recordings").get_by_text("3 <b>.mp4").click()
        expect(page.locator("#no-picture")).to_contain_text("3 <b>.mp4 is gone")
