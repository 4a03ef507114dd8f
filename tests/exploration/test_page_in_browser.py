"""The page of explore, used as a person would, in Chromium."""

import json
import shlex
import shutil
from html import escape

import numpy as np
import pytest
from playwright.sync_api import expect

import ddlearn
from ddlearn.exploration import report
from ddlearn.tables import guarded
from tests.browser import card, chromium, download, rename, type_label
from tests.exploration.footage import Speed, camera_clip, slow_and_fast, write_folder

pytestmark = pytest.mark.slow

AWKWARD_NAMES = ["=1+1", "<img src=x onerror=alert(1)>", "<!--<script>", 'a, "b"', "$data", "水"]


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser):
    """A tab that fails the test on any error, dialog or request for more than the page."""
    with browser.new_context(viewport={"width": 1300, "height": 800}, offline=True) as context:
        page, trouble = context.new_page(), []
        page.on("pageerror", lambda error: trouble.append(error))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        page.on("console", lambda line: line.type == "error" and trouble.append(line.text))
        page.on("request", lambda r: r.url.startswith(("file:", "data:")) or trouble.append(r.url))
        yield page
    assert not trouble


@pytest.fixture
def footage(tmp_path):
    """A store of 16 clips with no labels, and the truth by id."""
    frames, labels = slow_and_fast(8)
    names = [*AWKWARD_NAMES, *map(str, range(8)), " 7", " x"]
    folder = write_folder(tmp_path / "clips", dict(zip(names, frames, strict=True)))
    truth = {f"{name}.npy": label for name, label in zip(names, labels, strict=True)}
    return ddlearn.ingest(folder, tmp_path / "s.zarr"), truth


def open_report(page, clips, path):
    found = ddlearn.explore(clips, clusters=2, descriptors=Speed())
    found.report(path)
    page.goto(path.as_uri())
    return found


def take_table(page, folder):
    table = download(page, folder, page.locator("#download").click)
    page.get_by_role("button", name="Close").click()
    return table


def stored(clips):
    now = ddlearn.open_store(clips.url)
    return {id_: label for id_, label in zip(now.ids, now.labels, strict=True) if label is not None}


def test_label_clusters_then_download_then_fit(page, footage, tmp_path, monkeypatch):
    monkeypatch.setattr(report, "_CARDS_OF_CLUSTERS", 6)
    clips, truth = footage
    first, second = open_report(page, clips, tmp_path / "page.html").clusters["id"].map(truth)
    expect(page.locator(".card")).to_have_count(6)

    page.get_by_label("Label for all of Cluster 0").fill(first)
    page.get_by_role("button", name="Label all 8").first.click()
    page.reload()
    expect(page.locator("#progress")).to_have_text("8 of 16 clips labelled")
    for key in ("ArrowRight", "ArrowDown", "a", "l", *second, "Enter"):
        page.keyboard.press(key)
    expect(page.locator("#progress")).to_have_text("11 of 16 clips labelled")  # only those shown
    page.get_by_label("Label for all of Cluster 1").fill(second)
    page.keyboard.press("Enter")

    labelled = ddlearn.label(clips.url, take_table(page, tmp_path))
    assert dict(zip(labelled.ids, labelled.labels, strict=True)) == truth
    model = ddlearn.fit(clips.url)
    unseen = [camera_clip(100, speed=0.3), camera_clip(101, speed=3)]
    assert list(model.predict(unseen)) == ["slow", "fast"]

    open_report(page, labelled, tmp_path / "again.html")
    expect(page.locator("#download")).to_have_text("Download 0 changes")


def test_names_and_labels_stay_text(page, footage, tmp_path):
    clips, truth = footage
    open_report(page, clips, tmp_path / "page.html")
    ids = page.locator(".card .id").all_text_contents()
    assert sorted(ids) == sorted(truth)
    names = [*AWKWARD_NAMES, "'=2", "-1", "@a", "＋b", "__proto__", "</script>"]
    for index, name in enumerate(names):
        page.locator(".card").nth(index).click()
        page.locator("#label").fill(name)
        page.keyboard.press("Enter")
    page.reload()
    table = download(page, tmp_path, lambda: page.keyboard.press("d"))
    text = table.read_text(encoding="utf-8")
    assert all('"{}"'.format(guarded(name).replace('"', '""')) in text for name in names)
    labelled = ddlearn.label(clips, table)
    assert list(labelled.select(ids[: len(names)]).labels) == names
    open_report(page, labelled, tmp_path / "again.html")
    assert sorted(page.locator("#palette .text").all_text_contents()) == sorted(names)


def test_the_map_undo_and_separate_stores(page, footage, tmp_path):
    clips, _ = footage
    open_report(page, ddlearn.label(clips, {"0.npy": "x"}), tmp_path / "page.html")
    assert page.locator(".card img").first.evaluate("i => i.decode().then(() => i.naturalWidth)")
    box = page.locator("#map").bounding_box()
    page.mouse.move(box["x"] + 4, box["y"] + 4)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"], box["y"] + box["height"])
    page.mouse.up()
    for key, labelled in [("1", 16), ("Delete", 0), ("u", 16), ("y", 0), ("u", 16)]:
        page.keyboard.press(key)
        expect(page.locator("#progress")).to_have_text(f"{labelled} of 16 clips labelled")

    other = ddlearn.open_store(shutil.copytree(clips.url, tmp_path / "copy.zarr"))
    assert np.array_equal(other.ids, clips.ids)
    open_report(page, other, tmp_path / "page.html")
    expect(page.locator("#progress")).to_have_text("1 of 16 clips labelled")


@pytest.mark.parametrize("correction", [{"labels": {"0.npy": "sea"}}, {"undo": True}])
def test_a_remade_page_follows_the_store(page, footage, tmp_path, correction):
    clips, _ = footage
    open_report(page, clips, tmp_path / "page.html")
    type_label(page, "0.npy", "sky")
    ddlearn.label(clips, take_table(page, tmp_path))
    type_label(page, "1.npy", "sky")  # never downloaded, and the store has nothing to say
    type_label(page, "2.npy", "sky")  # never downloaded, and the store has
    ddlearn.label(clips, **correction)
    ddlearn.label(clips, {"2.npy": "smoke"})
    expected = stored(clips) | {"1.npy": "sky"}
    assert expected.get("0.npy") != "sky"

    open_report(page, clips.url, tmp_path / "page.html")
    expect(page.locator("#status")).to_contain_text("replaced yours on 2 clips")
    ddlearn.label(clips, take_table(page, tmp_path))
    assert stored(clips) == expected
    page.keyboard.press("u")
    ddlearn.label(clips, take_table(page, tmp_path))
    assert stored(clips) == dict.fromkeys(["0.npy", "1.npy", "2.npy"], "sky")


def test_changes_after_a_download_reach_the_next_table(page, footage, tmp_path):
    clips = ddlearn.label(footage[0], {"0.npy": "sea", "3.npy": "sea"})
    open_report(page, clips, tmp_path / "page.html")
    for id_ in ("0.npy", "1.npy", "2.npy"):
        type_label(page, id_, "sky")
    ddlearn.label(clips, first := take_table(page, tmp_path))
    page.keyboard.press("u")
    page.reload()
    type_label(page, "0.npy", "sea")
    for id_ in ("1.npy", "3.npy"):
        card(page, id_).click()
        page.keyboard.press("Delete")

    second = download(page, tmp_path, page.locator("#download").click)
    assert second.name != first.name
    command = shlex.split(page.locator("#command").inner_text())
    assert command == ["ddlearn", "label", clips.url, second.name]
    ddlearn.label(clips, second)
    assert stored(clips) == {"0.npy": "sea"}


def test_a_table_of_removals_alone(page, footage, tmp_path):
    clips = ddlearn.label(footage[0], {"0.npy": 1, "1.npy": 2})
    open_report(page, clips, tmp_path / "page.html")
    type_label(page, "1.npy", "sky")
    expect(page.locator("#status")).to_contain_text("whole numbers")
    card(page, "0.npy").click()
    page.keyboard.press("Delete")
    ddlearn.label(clips, take_table(page, tmp_path))
    assert stored(clips) == {"1.npy": 2}


def test_spellings_and_spaces_are_those_that_label_takes(page, footage, tmp_path):
    clips = ddlearn.label(footage[0], {"0.npy": "Sky", "1.npy": "Große See"})
    open_report(page, clips[clips.ids != "0.npy"], tmp_path / "page.html")
    typed = {"2.npy": "sky", " 7.npy": "ＳＫＹ", " x.npy": " grosse  see"}
    for id_, name in typed.items():
        type_label(page, id_, name)
    ddlearn.label(clips, take_table(page, tmp_path))
    skies = dict.fromkeys(["0.npy", "2.npy", " 7.npy"], "Sky")
    assert stored(clips) == skies | dict.fromkeys(["1.npy", " x.npy"], "Große See")

    (tmp_path / "plain.csv").write_text("id,label\n x.npy,Sky\n")
    assert stored(ddlearn.label(clips, tmp_path / "plain.csv"))[" x.npy"] == "Sky"


def test_number_keys_keep_their_classes(page, footage, tmp_path):
    clips, _ = footage
    open_report(page, clips, tmp_path / "page.html")
    for id_, name in [("0.npy", "zebra"), ("1.npy", "moth"), ("2.npy", "ant"), ("0.npy", "ant")]:
        type_label(page, id_, name)
    rename(page, "moth", "bee")
    page.keyboard.press("u")
    expect(page.locator("#palette .text")).to_have_text(["zebra", "moth", "ant"])
    page.keyboard.press("y")
    open_report(page, ddlearn.label(clips, take_table(page, tmp_path)), tmp_path / "again.html")
    for id_, key in [("3.npy", "1"), ("4.npy", "2"), ("5.npy", "3")]:
        card(page, id_).click()
        page.keyboard.press(key)
    labels = stored(ddlearn.label(clips, take_table(page, tmp_path)))
    assert [labels[f"{n}.npy"] for n in range(6)] == ["ant", "bee", "ant", "zebra", "bee", "ant"]


def test_keys_label_only_what_is_in_sight(page, footage, tmp_path):
    clips = ddlearn.label(footage[0], {"0.npy": "sky"})
    page.set_viewport_size({"width": 800, "height": 500})
    found = open_report(page, clips, tmp_path / "page.html")
    card(page, "1.npy").click()
    page.get_by_role("button", name="Duplicates").click()
    page.keyboard.press("1")
    page.get_by_role("button", name="Clusters").click()
    page.keyboard.press("ArrowRight")
    page.locator(".card").last.scroll_into_view_if_needed()
    page.keyboard.press("1")
    expect(page.locator("#status")).to_contain_text("out of sight")
    expect(page.locator("#download")).to_be_disabled()

    page.keyboard.press("m")
    example = found.clusters["id"][0]
    nearest = list(found.neighbors["id"][found.neighbors["of"] == example])
    expect(page.locator(".card .id")).to_have_text([example, *nearest])
    page.keyboard.press("a")
    page.keyboard.press("1")
    ddlearn.label(clips, take_table(page, tmp_path))
    assert stored(clips).keys() == {"0.npy", example, *nearest}


def test_duplicates_show_the_sizes_of_their_files(page, tmp_path):
    frames = camera_clip(0)
    files = {"a": frames, "b": frames.repeat(2, 1).repeat(2, 2), "c": camera_clip(1)}
    clips = ddlearn.ingest(
        write_folder(tmp_path / "clips", files), tmp_path / "s.zarr", size=(48, 64)
    )
    open_report(page, clips, tmp_path / "page.html")
    page.get_by_role("button", name="Duplicates").click()
    expect(page.locator(".caption")).to_have_text(["48 × 64, 30 frames", "96 × 128, 30 frames"])


def test_in_the_sandbox_of_jupyter(browser, footage, tmp_path):
    clips, _ = footage
    ddlearn.explore(clips, descriptors=Speed()).report(path := tmp_path / "page.html")
    with browser.new_context(offline=True) as context:
        page, html = context.new_page(), escape(path.read_text("utf-8"))
        page.set_content(f'<iframe sandbox="allow-scripts" width=1200 height=700 srcdoc="{html}">')
        inside = page.frame_locator("iframe")
        expect(inside.locator("#warning")).to_contain_text("not keeping your labels")
        type_label(inside, "0.npy", "sky")
        inside.locator("#download").click()
        expect(inside.locator("#table")).to_be_visible()
        (tmp_path / "copied.csv").write_text(inside.locator("#table").input_value(), "utf-8")
    assert stored(ddlearn.label(clips, tmp_path / "copied.csv")) == {"0.npy": "sky"}


def test_labels_left_in_the_browser_by_release_02_are_kept(page, footage, tmp_path):
    clips, _ = footage
    open_report(page, clips, tmp_path / "page.html")
    page.evaluate(
        "old => { localStorage.clear(); localStorage[`ddlearn-labels-${data.key}`] = old }",
        json.dumps([["sky", ["0.npy"]]]),
    )
    page.reload()
    assert stored(ddlearn.label(clips, take_table(page, tmp_path))) == {"0.npy": "sky"}


def test_a_key_counts_at_once_after_a_dialog_closes(page, footage, tmp_path):
    open_report(page, footage[0], tmp_path / "page.html")
    type_label(page, "0.npy", "moth")
    page.locator("#rename").click()
    page.locator("#new-name").focus()
    # In one go, since Chromium takes the focus from a closed dialog only when it next draws.
    page.evaluate(
        """() => {
          document.querySelector("#renaming").close();
          const press = new KeyboardEvent("keydown", {key: "u", bubbles: true});
          document.activeElement.dispatchEvent(press);
        }"""
    )
    expect(page.locator("#progress")).to_have_text("0 of 16 clips labelled")
