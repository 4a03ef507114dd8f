"""What a spreadsheet shows is what is read."""

import datetime
import zipfile

import openpyxl
import pytest

from ddlearn.errors import InputError
from ddlearn.sources.labels.tables import read_table


@pytest.fixture
def sheet():
    sheet = openpyxl.Workbook().active
    for row in [["file", "label", "group"], ["a", "x", "p1"], ["b", "y"], ["c", "x", "p2"]]:
        sheet.append(row)
    return sheet


@pytest.fixture
def read(tmp_path):
    def read(sheet, old=b"", new=b""):
        sheet.parent.save(tmp_path / "saved.xlsx")
        with (
            zipfile.ZipFile(tmp_path / "saved.xlsx") as saved,
            zipfile.ZipFile(tmp_path / "labels.xlsx", "w", zipfile.ZIP_DEFLATED) as edited,
        ):
            for name in saved.namelist():
                edited.writestr(name, saved.read(name).replace(b" />", b"/>").replace(old, new))
        return read_table(tmp_path / "labels.xlsx", need_label=False).rows()

    return read


def test_a_merged_cell_stands_in_each_of_its_rows(sheet, read):
    sheet.merge_cells("C2:C3")
    sheet.append(["d", "x"])
    assert [row.group for row in read(sheet)] == ["p1", "p1", "p2", ""]


def test_a_hidden_sheet_is_passed_over(sheet, read):
    sheet["A1"], sheet["B1"] = "video_id", "action"
    old = sheet.parent.create_sheet("old")
    old.append(["file", "label"])
    old.append(["a", "wrong"])
    old.sheet_state = "hidden"
    assert [row.label for row in read(sheet)] == ["x", "y", "x"]


@pytest.mark.parametrize("stored", [b"<v/>", b"<v>0</v>"])
def test_a_formula_that_was_never_calculated_is_refused(sheet, read, stored):
    sheet["C3"] = "=C2"
    with pytest.raises(InputError, match=r"line 3 has a formula with no result .* for its group"):
        read(sheet, b"<v/>", stored)


def test_formulas_with_a_result_or_in_other_columns_do_no_harm(sheet, read):
    sheet["C3"], sheet["D1"], sheet["D2"] = "=3+4", "remark", "=A2"
    assert read(sheet, b"<f>3+4</f><v/>", b"<f>3+4</f><v>7</v>")[1].group == "7"
    assert read(sheet, b"><f>3+4</f>", b' t="str"><f>""</f>')[1].group == ""


def test_a_failed_lookup_is_no_class(sheet, read):
    sheet["B4"] = "#N/A"
    with pytest.raises(InputError, match=r"line 4 has a formula with no result \(#N/A\)"):
        read(sheet)


@pytest.mark.parametrize(
    ("shape", "end", "expected"),
    [
        ("HH:MM:SS", datetime.time(0, 1), 60),
        ("[$-x-systime]h:mm", datetime.time(23, 50), 1430),
        ("[h]:mm", datetime.timedelta(hours=24, minutes=10), 1450),
        ("h:mm", datetime.timedelta(hours=24, minutes=10), 1450),
        ("[H]:MM:SS;@", datetime.timedelta(hours=24, minutes=10), 87_000),
        ("mm:ss.0", datetime.time(0, 1, 30, 500_000), 90.5),
        ('0.00" s"', 2.125, 2.125),
    ],
)
def test_a_time_is_read_as_it_is_shown(sheet, read, shape, end, expected):
    sheet["D1"], sheet["E1"], sheet["D2"], sheet["E2"] = "start", "end", 0, end
    sheet["E2"].number_format = shape
    assert read(sheet)[0].segment == (0, expected)


def test_minutes_and_seconds_keep_the_zero_that_their_format_shows(sheet, read):
    sheet["D1"], sheet["E1"], sheet["D2"], sheet["E2"] = "start (mm.ss)", "end (mm.ss)", 0.3, 2
    with pytest.raises(InputError, match=r"'0\.3' is not written as mm\.ss"):
        read(sheet)
    sheet["D2"].number_format = "0.00"
    assert read(sheet)[0].segment == (30, 120)


def test_a_format_on_the_last_cell_adds_no_rows(sheet, read):
    sheet["XFD1048576"].number_format = "0.00"
    assert len(read(sheet)) == 3


@pytest.mark.parametrize(("old", "new"), [(b"</sheetData>", b""), (b"<sheets>", b"<")])
def test_damage_is_named(sheet, read, old, new):
    with pytest.raises(InputError, match=r"labels\.xlsx: is damaged"):
        read(sheet, old, new)


def test_the_limit_holds_for_the_unpacked_size(sheet, read):
    with pytest.raises(InputError, match=r"labels\.xlsx: passes the limit of 128 MiB"):
        read(sheet, b"<fonts", b" " * 9_000_000 + b"<fonts")
