"""The served page of clips, used as a person would, in Chromium."""

import json
import re
import shutil
import subprocess
import sys

import av
import numpy as np
import pytest
from playwright.sync_api import expect

import ddlearn
from tests.browser import card, chromium, download, rename, type_label
from tests.exploration.footage import slow_and_fast
from tests.processes import environment

pytestmark = pytest.mark.slow

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def videos(tmp_path_factory):
    """A folder of 12 reddish clips that no browser plays, its explored store, and the truth."""
    folder, truth = tmp_path_factory.mktemp("clips") / "videos", {}
    folder.mkdir()
    for number, (frames, label) in enumerate(zip(*slow_and_fast(6), strict=True)):
        truth[name := f"{MARKUP if number == 11 else number}.avi"] = label
        with av.open(str(folder / name), "w") as video:
            stream = video.add_stream("ffv1", 10, height=48, width=64)
            for grey in frames:
                red = np.dstack([grey // 2 + 128, grey, grey // 2])
                video.mux(stream.encode(av.VideoFrame.from_ndarray(red, "rgb24")))
            video.mux(stream.encode())
    ddlearn.review(folder, clips=True, store=folder.parent / "s.zarr", browser=False).close()
    return folder, truth


@pytest.fixture
def store(videos, tmp_path):
    return shutil.copytree(videos[0].parent / "s.zarr", tmp_path / "s.zarr")


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def visit(browser):
    """Opens a tab. A script's error, a dialog or a breach of the page's policy fails the test."""
    trouble = []

    def opened(url):
        page = context.new_page()
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: "Security Policy" in line.text and trouble.append(line))
        page.goto(url)
        expect(page.locator(".card").first).to_be_visible()
        return page

    with browser.new_context(viewport={"width": 1300, "height": 800}) as context:
        context.set_default_timeout(120_000)
        yield opened
    assert not trouble


def stored(store):
    now = ddlearn.open_store(store)
    return {id_: label for id_, label in zip(now.ids, now.labels, strict=True) if label is not None}


def says(page, words):
    expect(page.locator("#status")).to_contain_text(words)


def open_tab(page, name):
    page.locator("#tabs").get_by_role("button", name=name).click()
    expect(page.locator("#tabs [aria-current=true]")).to_contain_text(name)


def retrain(page, labelled):
    page.locator("#retrain").click()
    expect(page.locator("#training")).to_have_text(f"Trained on {labelled} clips.")


def test_correct_retrain_and_restart(visit, videos, store, tmp_path):
    truth = videos[1]
    wrong = {id_: label for id_, label in truth.items() if id_ != "10.avi"} | {"0.avi": "fast"}
    ddlearn.label(store, wrong)
    command = [sys.executable, "-m", "ddlearn", "review", store, "--no-browser", "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment()) as server:
        try:
            page = visit(json.loads(server.stdout.readline())["url"])
            retrain(page, 11)
            before = page.locator("#figures tbody td").first.inner_text()
            open_tab(page, "Mistakes")
            expect(card(page, "0.avi")).to_contain_text("taken for slow")
            card(page, "0.avi").click()
            page.keyboard.press("2")
            says(page, "Saved in the store.")
            assert stored(store)["0.avi"] == "slow"
            expect(page.locator("#training")).to_contain_text("Labels have changed since")

            open_tab(page, "Predicted")
            expect(page.locator("section h2")).to_have_text(["Taken for slow"])
            rename(page, "fast", "zooming")  # its key stays 1, though it now sorts last
            says(page, "is now “zooming”. Saved in the store.")
            retrain(page, 11)
            now, previous = page.locator("#figures tbody tr").first.locator("td").all_inner_texts()
            assert previous == before != now
        finally:
            server.kill()
    type_label(page, "10.avi", "slow")
    says(page, "Perhaps not saved.")
    expect(page.locator("#warning")).to_contain_text("The server does not answer")
    expect(page.locator("#progress")).to_have_text("11 of 12 clips labelled")

    with ddlearn.review(store, browser=False) as again:
        page = visit(again.url)
        expect(page.locator("#figures tbody td").first).to_have_text(now, use_inner_text=True)
        model = ddlearn.load_model(download(page, tmp_path, page.locator("#save-model").click))
        page.keyboard.press("1")  # the queue holds only 10.avi
        says(page, "1 clip labelled “zooming”. Saved in the store.")
        for _ in range(2):
            page.keyboard.press("u")
        says(page, "Undid the renaming of 'fast' to 'zooming'. Saved in the store.")
        expect(page.locator("#palette .text")).to_have_text(["fast", "slow"])
    assert stored(store) == wrong | {"0.avi": "slow"}
    unseen = [videos[0] / "10.avi", videos[0] / "1.avi"]
    assert list(model.predict(unseen)) == ["slow", "zooming"]

    ddlearn.label(store, {"2.avi": "fast"})
    with ddlearn.review(store, model=model, browser=False) as brought:
        page = visit(brought.url)
        open_tab(page, "Mistakes")  # the model's "zooming" is known for a former name of "fast"
        expect(page.locator(".card .id")).to_have_text(["2.avi"])


def test_the_queue_the_footage_and_more_like_this(visit, videos, store):
    truth = videos[1]
    ddlearn.label(store, {"0.avi": "slow", "1.avi": "fast"})
    with ddlearn.review(store, browser=False) as served:
        page = visit(served.url)
        queue = page.locator(".card .id").all_text_contents()
        assert queue == list(ddlearn.suggest(store, 10)["id"])

        video = page.locator("video")
        expect(video).to_be_visible()
        page.keyboard.press(".")
        page.locator("#seek").fill("1.25")
        page.keyboard.press("Escape")
        for key, frame in [(".", 13), (".", 14), (",", 13)]:
            page.keyboard.press(key)
            expect(page.locator("#frame")).to_have_text(f"frame {frame}, 48 × 64")
        expect(video).to_have_js_property("seeking", False)
        red, _, blue, _ = video.evaluate("""video => {
            const pen = new OffscreenCanvas(1, 1).getContext("2d");
            pen.drawImage(video, 0, 0, 1, 1);
            return [...pen.getImageData(0, 0, 1, 1).data];
        }""")
        assert red > blue + 100

        for id_ in queue:  # faster than the store takes them
            page.keyboard.press("1" if truth[id_] == "fast" else "2")
        expect(page.locator("#gallery")).to_have_text("Every clip has a label.")
        assert stored(store) == truth

        open_tab(page, "Clusters")
        card(page, "3.avi").click()
        page.keyboard.press("m")
        expect(page.locator("section h2")).to_have_text(["Like 3.avi"])
        assert {truth[id_] for id_ in page.locator(".card .id").all_text_contents()[:3]} == {"fast"}


def test_a_second_tab_and_a_file_that_is_gone(visit, videos, store):
    with ddlearn.review(store, browser=False) as served:
        first, second = visit(served.url), visit(served.url)
        for page in (first, second):
            open_tab(page, "Clusters")
        type_label(first, "0.avi", MARKUP)
        expect(card(second, "0.avi").locator(".label")).to_have_text(MARKUP)

        card(second, "0.avi").click()
        ddlearn.label(store, {"0.avi": "sea"})  # which the server has not seen
        second.keyboard.press("u")
        says(second, "Not saved. Another tab or program")
        expect(card(second, "0.avi").locator(".label")).to_have_text("sea")

        type_label(second, "1.avi", "SEA")
        says(second, "Saved in the store.")
        second.reload()
        expect(second.locator("#progress")).to_have_text("2 of 12 clips labelled")
        second.locator("#retrain").click()
        expect(second.locator("#training")).to_contain_text("needs two classes")

        away = (videos[0] / "2.avi").rename(store.parent / "away.avi")
        try:
            card(first, "2.avi").click()
            expect(first.locator("#viewer-problem")).to_contain_text("2.avi is gone")
            expect(first.locator("#screen img")).to_be_visible()
        finally:
            away.rename(videos[0] / "2.avi")
    assert stored(store) == {"0.avi": "sea", "1.avi": "sea"}


def test_a_full_disk(small_disk, visit, store):
    store = shutil.copytree(store, small_disk / "s.zarr")
    with ddlearn.review(store, browser=False) as served:
        page = visit(served.url)
        open_tab(page, "Clusters")
        type_label(page, "0.avi", "sea")
        says(page, "Saved in the store.")
        (small_disk / "ballast").write_bytes(bytes(shutil.disk_usage(small_disk).free))
        type_label(page, "0.avi", "sky")
        says(page, re.compile("Not saved.* is full"))
        expect(card(page, "0.avi").locator(".label")).to_have_text("sea")
        assert stored(store) == {"0.avi": "sea"}
        (small_disk / "ballast").unlink()
        type_label(page, "0.avi", "sky")
        says(page, "Saved in the store.")
    assert stored(store) == {"0.avi": "sky"}


def test_a_compiled_clip_is_boxed_where_it_was_cut(visit, videos, tmp_path):
    clips = ddlearn.compile_clips(
        videos[0] / "1.avi", tmp_path / "cut.zarr", per_video=2, clip_size=(10, 16, 16),
        scale=0.5, skip_frames=5, candidates=5, choose="random",
    )  # fmt: skip
    first, top, left = clips.items[1].window
    with ddlearn.review(clips, browser=False) as served:
        page = visit(served.url)
        card(page, clips.ids[1]).click()
        expect(page.locator("#playing")).to_have_text(clips.ids[1])
        expect(page.locator("video")).to_be_visible()
        box = [page.locator("rect").get_attribute(name) for name in ("x", "y", "width", "height")]
        span = [page.locator("#seek").get_attribute(name) for name in ("min", "max")]
    assert list(map(float, box)) == [2 * left, 2 * top, 32, 32]
    assert list(map(float, span)) == pytest.approx([(first + 5) / 10, (first + 15) / 10])
