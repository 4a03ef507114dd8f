import base64
import io
import logging
import shutil
from dataclasses import replace

import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from PIL import Image, ImageSequence

from ddlearn.errors import InputError
from ddlearn.viz import fonts, page
from ddlearn.viz.names import short_labels
from tests.evaluation.made import made
from tests.evaluation.test_result import AWKWARD, Page

QUIET = ["--disable-gpu", "--disable-background-networking", "--disable-component-update"]
CHINESE = ["水", "烟雾"]


class Footage(list):
    """Remembers what was read."""

    def read(self, item):
        self.append(item)
        return np.zeros((5, 12, 16), np.uint8)


def test_the_most_confident_mistakes_come_with_pictures_only_on_request(tmp_path):
    result, footage = made(AWKWARD), Footage()
    result.report(tmp_path / "r.html", pictures=footage)
    wrong = result.predictions.query("label != predicted").set_index("id").filter(regex="^p_")
    confidence = wrong.max(axis=1)
    assert confidence[footage].tolist() == confidence.nlargest(12).tolist()
    shown = Page((tmp_path / "r.html").read_text(encoding="utf-8"))
    assert shown.tags.count("figure") == 12
    assert not {"b", "script"} & set(shown.tags)
    result.report(tmp_path / "r.html")
    assert "<figure" not in (text := (tmp_path / "r.html").read_text(encoding="utf-8"))
    assert 'alt="ROC"' in text
    assert 'alt="Reliability"' in text


def test_frames_true_takes_examples_from_the_pictures_or_says_that_it_needs_them(tmp_path):
    result, footage = made(skill=50), Footage()
    result.report(tmp_path / "r.html", frames=True, pictures=footage)
    assert result.predictions.set_index("id")["label"][footage].tolist() == ["calm", "fight"]
    for wrong in ({"frames": True}, {"pictures": True}, {"frames": footage}):
        with pytest.raises(InputError, match="pictures=clips"):
            result.report(tmp_path / "r.html", **wrong)


def test_a_clip_plays_in_colour_for_as_long_as_it_lasts():
    frames = np.zeros((200, 16, 16, 3), np.uint8)
    frames[..., 0] = np.arange(200)[:, None, None]
    (link,) = Page(page.clip(frames, 8, "a caption")).links
    played = Image.open(io.BytesIO(base64.b64decode(link.partition(",")[2])))
    shown = [
        (one.convert("RGB").getpixel((8, 8)), one.info["duration"])
        for one in ImageSequence.Iterator(played)
    ]
    colours, durations = zip(*shown, strict=True)
    assert sum(durations) == 8000
    np.testing.assert_allclose([colours[0], colours[-1]], [(0, 0, 0), (199, 0, 0)], atol=12)


SIMILAR = [
    [f"surveillance_camera_north_{n:02}_person_walking_towards_the_door" for n in range(40)],
    [f"averyveryverylongprefix{n}andaverylongsuffixafterit" for n in range(40)],
    [f"the ward on the {'ab'[n % 2]} side, room {n} of the hospital's wing" for n in range(40)]
    + ["x"],
]


@pytest.mark.parametrize("classes", SIMILAR)
def test_long_similar_names_stay_distinct(classes):
    names = short_labels(classes)
    assert len(set(names)) == len(classes)
    assert max(map(len, names)) <= 36
    assert short_labels(names) == names


def test_names_lose_the_words_that_all_share_only_if_they_are_long():
    assert short_labels(SIMILAR[0])[7] == "…07…"
    assert short_labels(["flow left", "flow right"]) == ["flow left", "flow right"]


@pytest.mark.slow
def test_no_table_hides_anything_on_a_tablet_or_in_print(tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    result = replace(made(SIMILAR[1], n=400), source="wards.zarr")
    result.report(tmp_path / "r.html")
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)
        tab = browser.new_page(offline=True)
        tab.goto((tmp_path / "r.html").as_uri())
        assert f"wards.zarr on {result.date[:10]}" in tab.inner_text("body")
        assert tab.locator(".plot .aside").count() == tab.locator("img").count() == 3
        assert tab.locator("thead th").first.inner_text() == "#"
        for media, width in [("screen", 768), ("print", 680)]:
            tab.emulate_media(media=media)
            tab.set_viewport_size({"width": width, "height": 1024})
            assert tab.evaluate("document.documentElement.scrollWidth") == width
            clipped = "all => all.filter(e => e.scrollHeight > e.clientHeight + 1).length"
            assert tab.eval_on_selector_all("div", clipped) == 0


def write_font(path, characters):
    """A font of medium weight, as some Chinese ones are, whose glyphs are triangles."""
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((400, 800)), pen.lineTo((800, 0)), pen.closePath()
    glyphs = dict.fromkeys([".notdef", "triangle"], pen.glyph())
    font = FontBuilder(1000)
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(dict.fromkeys(map(ord, characters), "triangle"))
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Triangles", "styleName": "Medium"})
    font.setupOS2(usWeightClass=500)
    font.setupPost()
    font.save(path)
    return str(path)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("installed", [True, False])
def test_chinese_labels_are_drawn_or_numbered_without_a_warning(
    tmp_path, monkeypatch, caplog, installed
):
    found = [write_font(tmp_path / "f.ttf", "".join(CHINESE))] if installed else []
    monkeypatch.setattr(fonts, "_installed", lambda: found)
    result = made(CHINESE)
    with caplog.at_level(logging.WARNING):
        result.report(tmp_path / "r.html", distances=np.zeros((120, 120, 1)))
        (figure := result.plot_confusion()).savefig(io.BytesIO(), format="pdf")
    assert not caplog.records
    drawn = [label.get_text() for label in figure.axes[0].get_yticklabels()]
    assert drawn == (CHINESE if installed else ["#1", "#2"])
    text = (tmp_path / "r.html").read_text(encoding="utf-8")
    assert ("#1 is 水; #2 is 烟雾" in text) != installed
