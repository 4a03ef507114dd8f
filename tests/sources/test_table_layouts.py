"""Headers, delimiters, encodings and the columns beyond file and label."""

import csv
import io

import openpyxl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ddlearn.errors import InputError
from ddlearn.sources import list_source
from ddlearn.sources.labels.tables import read_table
from ddlearn.tables import write_table
from tests.sources.files import labels_of, write_tree

EXPECTED = {"a.npy": "fire", "day 1/b c.npy": "water"}


@pytest.fixture
def root(tmp_path):
    return write_tree(tmp_path / "clips", *EXPECTED)


def listed(root, text, saved_as="utf-8", **options):
    table = root.parent / "labels.csv"
    table.write_bytes(text.encode(saved_as))
    return list_source(root, labels=table, **options)


@pytest.mark.parametrize(
    "text",
    [
        "video_id,label\na,fire\nb c,water",
        "label,youtube_id\nfire,a\nwater,b c",
        "id,Clip Name,Action\n1,a,fire\n2,b c,water",
        "id,label\na.npy,fire\nday 1/b c.npy,water",
        "video_id,Aufnahme,class_id,activity\n7,a.npy,0,fire\n8,b c.npy,1,water",
        "name,event\n\nfile,label\na.npy,fire\nb c.npy,water",
        "Study,,12,3,by Ann\nfile,label\na.npy,fire\nb c.npy,water",
        "a.npy,fire\nday 1/b c.npy,water",
        "a;fire\nb c;water",
        "fire\ta.npy\nwater\tb c.npy",
        "My labels,,\n,a.npy,fire\n,b c.npy,water",
        "a.npy fire\nday 1/b c.npy water\n",
        "# path label\n./a.npy   fire \r\nday 1\\b c.npy water\r\n",
        'path label\na fire\n"day 1/b c" water',
    ],
)
def test_other_headings_and_none(root, text):
    listing = listed(root, text)
    assert labels_of(listing) == EXPECTED
    assert listing.notes == []


def test_a_first_label_that_could_be_a_heading_is_still_a_label(root):
    listing = listed(root, "a.npy,action\nb c.npy,drama\nb c.npy,drama")
    assert labels_of(listing) == {"a.npy": "action", "day 1/b c.npy": "drama"}


@pytest.mark.parametrize(
    ("text", "columns", "options"),
    [
        ("take,what\na.npy,fire\nb c.npy,water", "1 'take', 2 'what'", ("take", "What")),
        ("take,what\na,fire\nb c,water", "1 'take', 2 'what'", ("take", "what")),
        ("file,ann,bob\na,sea,fire\nb c,sea,water", "2 'ann', 3 'bob'", (None, "bob")),
        ("a.npy 30 fire\nb c.npy 20 water", "1 'a.npy', 2 '30', 3 'fire'", (None, 3)),
        ("x,a,fire\ny,b c,water", "1 'x', 2 'a', 3 'fire'", ("2", "3")),
    ],
)
def test_unclear_columns_are_listed_with_the_flags_that_settle_them(root, text, columns, options):
    with pytest.raises(InputError, match=f"{columns}.*--file-column and --label-column"):
        listed(root, text)
    file, label = options
    assert labels_of(listed(root, text, file_column=file, label_column=label)) == EXPECTED


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("file,action,event\na,b,c", {}, "any of 'action', 'event'; name it with --label-column"),
        ("one,two,label\na.npy,b.npy,c", {}, "any of 'one', 'two'; name it with --file-column"),
        ("file,label\na,b", {"group_column": "cam"}, "no column 'cam' .* 1 'file', 2 'label'"),
        ("x,y,start,end\na,b,0,1", {"file_column": 1, "label_column": 2}, "line 1 names no item"),
        ("file,label\na,b", {"encoding": "latin-99"}, "no encoding 'latin-99'"),
        ("file,label\na,é", {"encoding": "ascii"}, "is not ascii text"),
    ],
)
def test_refusals_name_the_cause(root, text, options, message):
    with pytest.raises(InputError, match=message):
        listed(root, text, **options)


def test_column_flags_need_a_table(root):
    with pytest.raises(InputError, match="--group-column applies to a label table"):
        list_source(root, group_column="patient")


@pytest.mark.parametrize("heading", ["patient", "SubjectID", "camera_no", "Site name", "source"])
def test_likely_groups_are_named_and_other_columns_kept(root, heading):
    text = f",file,label,{heading},age\n0,a,fire,p1,007\n1,b c,water,p2,\n"
    listing = listed(root, text)
    assert [entry.group for entry in listing.entries] == [None, None]
    assert [entry.metadata for entry in listing.entries] == [
        {heading: "p1", "age": "007"},
        {heading: "p2", "age": ""},
    ]
    (note,) = listing.notes
    assert note.replace("'", "").endswith(f"--group-column {heading}")
    grouped = listed(root, text, group_column=heading)
    assert [entry.group for entry in grouped.entries] == ["p1", "p2"]
    assert grouped.notes == []


def test_a_named_column_outranks_the_usual_one(root):
    listing = listed(root, "file,label,group,bob\na,x,g,fire", label_column="bob", group_column=2)
    assert [(entry.label, entry.group) for entry in listing.entries] == [("fire", "x")]


@pytest.mark.parametrize("word", ["fumée", "Straße", "niño", "água", "cœur", "høj", "città"])
def test_excels_windows_1252_is_read_and_said_to_be_a_guess(root, word):
    listing = listed(root, f"file;label\r\na.npy;{word}\r\nb c.npy;eau\r\n", "cp1252")
    assert list(labels_of(listing).values()) == [word, "eau"]
    (note,) = listing.notes
    assert all(part in note for part in ("guessed", "1252", word, "--encoding"))


@pytest.mark.parametrize("saved_as", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8"])
def test_unicode_text_needs_no_note(root, saved_as):
    listing = listed(root, "file\tlabel\r\na.npy\tfumée\r\nb c.npy\teau\r\n", saved_as)
    assert (list(labels_of(listing).values()), listing.notes) == (["fumée", "eau"], [])


def test_a_stated_encoding_is_obeyed(root):
    listing = listed(root, "a.npy,дым\nb c.npy,вода", "cp1251", encoding="cp1251")
    assert (list(labels_of(listing).values()), listing.notes) == (["дым", "вода"], [])


def test_an_accent_far_down_a_long_table(tmp_path):
    path = tmp_path / "long.csv"
    path.write_bytes(("file,label\n" + f"{'a' * 300}.npy,x\n" * 800 + "b.npy,é").encode("cp1252"))
    assert read_table(path).rows()[-1].label == "é"


def test_a_file_that_is_no_text_is_refused(root):
    with pytest.raises(InputError, match=r"a\.npy: "):
        list_source(root, labels=root / "a.npy")


def cells(alphabet):
    values = st.text(alphabet, min_size=1, max_size=8).map(str.strip).filter(bool)
    return st.lists(
        values, min_size=1, max_size=5, unique_by=lambda v: "".join(v.casefold().split())
    )


WESTERN = 'abNA07 ,;|"#.-=+@éßñœ'
seeded = settings(derandomize=True, deadline=None, max_examples=60, database=None)


@seeded
@given(
    labels=cells(WESTERN),
    order=st.permutations(["file", "label", "remark"]),
    form=st.sampled_from([",", ";", "\t", "|", "xlsx"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    titled=st.booleans(),
)
def test_any_way_of_saving_gives_the_same_rows(
    tmp_path_factory, labels, order, form, encoding, newline, quoting, titled
):
    labels = [f"x{label}x" for label in labels]  # so that no cell is a formula
    rows = [{"file": f"v {n}.mp4", "label": v, "remark": v[::-1]} for n, v in enumerate(labels)]
    lines = [["Second try, March"], []] * titled + [order, *([r[c] for c in order] for r in rows)]
    path = tmp_path_factory.getbasetemp() / ("any.xlsx" if form == "xlsx" else "any.csv")
    if form == "xlsx":
        workbook = openpyxl.Workbook()
        for line in lines:
            workbook.active.append(line)
        workbook.save(path)
    else:
        text = io.StringIO(newline="")
        csv.writer(text, delimiter=form, lineterminator=newline, quoting=quoting).writerows(lines)
        path.write_bytes(text.getvalue().encode(encoding))
    read = read_table(path).rows()
    assert [{"file": row.file, "label": row.label} | row.metadata for row in read] == rows


@seeded
@given(labels=cells(WESTERN + "'火д🔥"), suffix=st.sampled_from([".csv", ".parquet"]))
def test_tables_that_we_write_come_back_unchanged(tmp_path_factory, labels, suffix):
    rows = [{"id": f"-{number}.mp4", "label": label} for number, label in enumerate(labels)]
    write_table(rows, path := tmp_path_factory.getbasetemp() / f"ours{suffix}")
    assert [{"id": row.file, "label": row.label} for row in read_table(path).rows()] == rows


PIECES = [*",;\t \n\"':.-\x00é", "file", "label", "start", "end", "a.mp4", "1", "0", "file,label\n"]


@settings(seeded, max_examples=150)
@given(pieces=st.lists(st.sampled_from(PIECES), max_size=25), need_label=st.booleans())
def test_any_text_gives_rows_or_a_message(tmp_path_factory, pieces, need_label):
    path = tmp_path_factory.getbasetemp() / "noise.csv"
    path.write_bytes("".join(pieces).encode())
    try:
        rows = read_table(path, need_label=need_label).rows()
    except InputError as error:
        assert str(error).startswith(f"{path}: ")
    else:
        assert rows and all(row.file and (row.label or not need_label) for row in rows)
