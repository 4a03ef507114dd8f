import openpyxl
import pandas as pd
import pyarrow
import pyarrow.parquet
import pytest

from ddlearn.errors import InputError
from ddlearn.sources import list_source
from tests.sources.files import labels_of, write_tree

CLEAN = "file,label,group,split\nx/a.npy,NA,g1,train\nx/é b.npy,007,g1,train\ny/a.npy,NA,g2,test\n"
EXPECTED = [("x/a.npy", "NA", "g1"), ("x/é b.npy", "007", "g1"), ("y/a.npy", "NA", "g2")]


@pytest.fixture
def root(tmp_path):
    return write_tree(tmp_path / "clips", *(id_ for id_, _, _ in EXPECTED))


def listed(root, text, encoding="utf-8"):
    table = root.parent / "labels.csv"
    table.write_bytes(text.encode(encoding))
    return list_source(root, labels=table)


def assert_clean(listing):
    assert [(entry.id, entry.label, entry.group) for entry in listing.entries] == EXPECTED
    assert listing.splits == [(["x/a.npy", "x/é b.npy"], ["y/a.npy"])]
    assert listing.notes == []


VARIANTS = {
    "clean": CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "letter case": CLEAN.replace("file,label", "File Name,CLASS")
    .replace("train", "Train")
    .replace("a.npy", "A.NPY"),
    "stray spaces": CLEAN.replace(",", " ,\xa0 "),
    "empty rows and columns": CLEAN.replace("\n", ",,\n\n,,,,,\n"),
    "title": "Labels; second try, March\n\n" + CLEAN,
    "windows paths": CLEAN.replace("\nx/", "\nC:\\Data\\clips\\x\\").replace("y/", ".\\y\\"),
    "no extensions": CLEAN.replace(".npy", ""),
    "bare name": CLEAN.replace("x/é", "e\u0301"),
    "two copies joined": CLEAN + CLEAN,
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_tables_as_people_save_them(root, variant):
    assert_clean(listed(root, VARIANTS[variant]))


def test_workbook_shows_numbers_as_formatted(root, tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active.append(["A cover sheet"])
    sheet = workbook.create_sheet()
    for line in ["Title", *CLEAN.splitlines()]:
        sheet.append([None, *line.split(",")])
    sheet["C4"].value, sheet["C4"].number_format = 7, "000"
    workbook.save(tmp_path / "labels.xlsx")
    assert_clean(list_source(root, labels=tmp_path / "labels.xlsx"))


def test_rows_without_a_file_and_files_without_a_row_are_named(root):
    listing = listed(root, "file,label\nx/a.npy,1\nz/a.npy,2\n")
    assert labels_of(listing) == {"x/a.npy": "1"}
    assert listing.notes == [
        "labels.csv: rows without a file: z/a.npy (line 3)",
        "labels.csv: files without a row, passed over: x/é b.npy, y/a.npy",
    ]


def test_a_dataframe_is_a_table(root):
    header, *rows = (line.split(",") for line in CLEAN.splitlines())
    assert_clean(list_source(root, labels=pd.DataFrame(rows, columns=header)))


def test_nan_in_parquet_is_no_class(root, tmp_path):
    table = pyarrow.table({"file": ["x/a.npy", "y/a.npy"], "label": [1.0, float("nan")]})
    pyarrow.parquet.write_table(table, tmp_path / "labels.parquet")
    with pytest.raises(InputError, match=r"line 3 \(y/a.npy\) has no label"):
        list_source(root, labels=tmp_path / "labels.parquet")


def test_numbers_that_lost_their_zeros_find_their_files(tmp_path):
    root = write_tree(tmp_path / "clips", "007.npy", "012.npy", "120.npy", "05.npy", "005.npy")
    listing = listed(root, "video_id,label\n7,a\n12.0,b\n120,c")
    assert labels_of(listing) == {"007.npy": "a", "012.npy": "b", "120.npy": "c"}
    assert "7 for 007.npy, 12.0 for 012.npy" in listing.notes[0]
    with pytest.raises(InputError, match="'5' could be any of"):
        listed(root, "video_id,label\n5,a")
    frames = write_tree(tmp_path / "frames", "007/1.png", "007/2.png")
    assert labels_of(listed(frames, "video_id,label\n7,a")) == {"007": "a"}


def test_rows_say_whether_a_folder_of_images_is_a_clip(tmp_path):
    root = write_tree(tmp_path / "clips", "one/1.png", "one/2.png")
    assert labels_of(listed(root, "file,label\none,a")) == {"one": "a"}
    assert labels_of(listed(root, "file,label\n1.png,a")) == {"one/1.png": "a"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "is empty"),
        ("x/a.npy,fire,3", "no line names the columns"),
        ("file,label\n", "no rows"),
        ("file,label,label\nx/a.npy,1,2", "two 'label' columns"),
        ("file,label\nx/a.npy,", "line 2 .* has no label"),
        ("file,label\nx/a.npy,fire, large", "line 2 has more cells"),
        ('file,label\nx/a.npy,"fire\ny/a.npy,sea', "check the quotes"),
        ("file,label\na.npy,fire", "could be any of x/a.npy, y/a.npy"),
        ("file,label\nx/a.npy,fire\nx/a.npy,sea", "lines 2 and 3 disagree"),
        ("file,label\nx/a.npy,fire\ny/a.npy,Fire", "differ only in letter case"),
        ("file,label,split\nx/a.npy,fire,3", "line 2 has the split '3'"),
        ("file,label\nother.npy,fire", "no row names an item"),
    ],
)
def test_ambiguous_tables_name_the_cause(root, text, message):
    with pytest.raises(InputError, match=rf"labels\.csv: .*{message}"):
        listed(root, text)
