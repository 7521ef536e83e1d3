"""Files as people save them give the clean file's result, or a message that names the cause."""

import datetime
import gzip
import io
import os
import sys
import threading

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.errors import DataError, InputError
from raiffa.files.scanning import scan
from raiffa.files.sources import File
from raiffa.sufficient import Count, Groups, Statistics
from raiffa.sufficient.accounting import Reduction
from raiffa.sufficient.schema import Wanted
from tests.likelihoods.examples import assert_same_statistics

CLEAN = "site,depth,count\nA,1.5,3\nB,2.25,1200\nA,-0.5,0\n"
EXPECTED = {"A": (2, 0, 1.0, 3.0), "B": (1, 0, 2.25, 1200.0)}
# More rows than any sample, in Python or in DuckDB.
MANY = 30_000


def totals(source, numbers=("depth", "count"), label="site"):
    """For each key: its rows, those that lack the first number, and each number's sum."""

    def reduce(relation):
        *inputs, key = relation.columns
        sums = [
            f"count(*) - count({relation.columns[0]})",
            *(f"coalesce(sum({x}), 0)" for x in inputs),
        ]
        table = pl.DataFrame(relation.aggregate(", ".join([key, "count(*)", *sums])))
        keys, *columns = table.sort(key, nulls_last=True)
        kinds = {column.name: Count(column.to_numpy()) for column in columns}
        return Reduction(Statistics(kinds, Groups(keys.to_frame(label))))

    found = scan(source, lambda header: Wanted(numbers, {label: label}), reduce).statistics
    return dict(zip(found.groups, zip(*found.values(), strict=True), strict=True))


def column(source, name="x"):
    """The values of one numeric column."""
    values = []

    def reduce(relation):
        values[:] = pl.DataFrame(relation).to_series()
        return Reduction(Statistics({}))

    scan(source, lambda header: Wanted([name]), reduce)
    return values


@pytest.fixture
def write(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def workbook(tmp_path):
    def workbook(**sheets):
        with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
            for name, rows in sheets.items():
                sheet = book.add_worksheet(name)
                for number, row in enumerate(rows):
                    sheet.write_row(number, 0, row)
        return path

    return workbook


SAVED_AS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": CLEAN.replace(",", " "),
    "semicolons": CLEAN.replace(",", ";"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": 'site,depth,count\nA,"1,5",3\nB,"2,25",1200\nA,"-0,5",0\n',
    "byte-order mark": "\ufeff" + CLEAN,
    "byte-order mark and quotes": "\ufeff" + CLEAN.replace("site", '"site"'),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "doubled cr": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": "site,depth,count\r\nA,1.5,3\nB,2.25,1200\rA,-0.5,0\r\n",
    "no last line end": CLEAN.strip(),
    "empty rows": "\n" + CLEAN.replace("\nB", "\n\n,,\n , ,\n,\n   \nB") + "\n,,\n",
    "quoted empty row": CLEAN + '"","",""\n',
    "title": "Survey, 2024; draft\n\n" + CLEAN,
    "title that names a column": "Measure,depth,\n" + CLEAN,
    "title with quotes": '"The ""big""\nsurvey",,\n5" cores\n' + CLEAN,
    "title with stray quotes": '"Deep" cores\na, "b\n' + CLEAN,
    "quoted header": CLEAN.replace("site,depth,count", '"site","depth","count"'),
    "header on two lines": CLEAN.replace("depth", '"dep\nth" '),
    "separator line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header case": CLEAN.replace("site,depth", " Site ,DEPTH"),
    "padded": CLEAN.replace(",", " , ").replace("\nA", "\n\tA\u00a0"),
    "trailing separators": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": CLEAN.replace("count", "count,"),
    "trailing separators in the rows": CLEAN.replace("\n", ",\n").replace("count,", "count"),
    "index column": ",site,depth,count\n0,A,1.5,3\n1,B,2.25,1200\n2,A,-0.5,0\n",
    "other spellings": "site,depth,count\nA,+15E-1,3.0\nB,2.250,1 200\nA,−.5,0.\n",
    "proven thousands": CLEAN.replace("1200", '"1,200.0"'),
    "unused duplicates": "n,n,site,depth,count\n,,A,1.5,3\n,,B,2.25,1200\n,,A,-0.5,0\n",
    "gzip": gzip.compress(CLEAN.encode()),
    "json lines": '\ufeff{"site":"A","depth":1.5,"count":3}\r\n\n'
    '{"Site":"B ","depth":"2.25","count":1200}\n{"count":0,"depth":-0.5,"site":"A"}',
    "json array": '[\n{"site":"A","depth":1,"count":3},{"site":"A","depth":0,"count":0},\n'
    '{"site":"B","depth":2.25,"count":1200}]',
}


@pytest.mark.parametrize("content", SAVED_AS.values(), ids=SAVED_AS)
def test_any_way_of_saving_gives_the_clean_result(write, content):
    assert totals(write(content)) == EXPECTED


@pytest.mark.parametrize(
    ("last", "expected"),
    [
        ("A,0.125,1\n", {"A": (MANY + 1, 0, MANY + 0.125, MANY + 1)}),
        ('A,"0,5",1\n', {"A": (MANY + 1, 0, MANY + 0.5, MANY + 1)}),
        (" A,yes,1\r\n  \n", {"A": (MANY + 1, 0, MANY + 1, MANY + 1)}),
        ("A,N/A,1\n,,\n", {"A": (MANY + 1, 1, MANY, MANY + 1)}),
        ('"B,\nC",1,1\n', {"A": (MANY, 0, MANY, MANY), "B,\nC": (1, 0, 1, 1)}),
    ],
)
def test_the_last_row_is_read_as_well_as_the_first(write, last, expected):
    assert totals(write("site,depth,count\n" + "A,1,1\n" * MANY + last)) == expected


@given(st.lists(st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\r\n \r\n"]), min_size=5, max_size=5))
def test_no_mixture_of_line_ends_loses_a_cell(tmp_path_factory, ends):
    path = tmp_path_factory.mktemp("ends") / "data.csv"
    lines = ["Title", *CLEAN.split()]
    path.write_bytes("".join(map(str.__add__, lines, ends)).encode())
    assert totals(path) == EXPECTED


@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_no_number_is_rounded(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("floats") / "data.csv"
    path.write_text("\n".join(["x", *map(repr, values)]))
    assert column(path) == values


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x,y\nNA,a\nN/A,a\n null ,a\nNULL,a\n,a\n#N/A,a\n2,a\n", [None] * 6 + [2]),
        ("y,z,x\n,a,\n,,\n,,1\n", [None, 1]),
        ('x\n1\n\n""\n2\n', [1, None, 2]),
        ("x\nTRUE\nfalse\n Yes\nno\n1\n0.0\nNA\n", [1, 0, 1, 0, 1, 0, None]),
        ("x\n1,5\n2\n", [1.5, 2]),
        ("x\n1.234\n2\n", [1.234, 2]),
        ("x;y\n1,234;a\n0,5;b\n", [1.234, 0.5]),
        ("x;y\n1.234;a\n0.5;b\n", [1.234, 0.5]),
        ("x;y\n1.234;a\n1.234,5;b\n", [1234, 1234.5]),
        ("x;y\n" + "1,234;a\n" * 200 + "0,5;b\n", [1.234] * 200 + [0.5]),
        ("x,X\n1,2\n", [1]),
        ("x\n", []),
        ('{"x":1,"k":"a","K":"b"}\n{"x":2,"k":"All"}', [1, 2]),
        ('{"x":1,"":2,"a\\"b":{"c":1}}\n{"x":2,"z":1,"z":2}', [1, 2]),
        ('[{"x":1},\n{"x":2,"z":1,"z":2}]', [1, 2]),
        ('{"y":1}\n' * 200 + '{"x":true}', [None] * 200 + [1]),
    ],
)
def test_cells(write, content, expected):
    assert column(write(content)) == expected


@pytest.mark.parametrize(("decimal", "expected"), [(".", 1234), (",", 1.234)])
def test_the_decimal_mark_settles_a_doubt(write, decimal, expected):
    assert column(File(write('x,y\n"1,234",a\n'), decimal=decimal)) == [expected]


REFUSED = {
    "text": ("x,y\n1,a\nabout 3,b\n", "column 'x' holds 'about 3', which is not a number"),
    "late text": ("x,y\n" + "1,a\n" * MANY + "oops,b\n", "column 'x' holds 'oops'"),
    "late code": ("x,y\n" + "1.5,a\n" * MANY + "2020_01,b\n", "'2020_01'"),
    "word among numbers": ("x\n12\nno\n", "'no', which is not a number"),
    "text among outcomes": ("x\nno\nyes\nmaybe\n", "'maybe'"),
    "percentage": ("x\n12%\n", "'12%'"),
    "two readings": ('x,y\n"1,234",a\n7,b\n', "'x' holds '1,234', which could be 1234 or 1.234"),
    "two readings beside points": ('x,y\n"1,234",a\n7.5,b\n', "--decimal"),
    "two readings of a point": ("x;y\n1.234;a\n7,5;b\n", "could be 1.234 or 1234"),
    "late doubt": ("x;y\n" + "12;a\n" * MANY + "1.234;b\n", "'1.234', which could be"),
    "mixed marks": ("x;y\n1,5;a\n2.5;b\n", "'1,5' in column 'x', but '2.5'"),
    "long row": ("x,y\n1,a\n1,234,b\n", r"line 3 \('1,234,b'\) has more cells"),
    "short row": ("x,y\n" + "1,a\n" * MANY + "1", f"line {MANY + 2} .* only 1 of the header's 2"),
    "open quote": ('x,y\n1,"a\n2,b\n', "line 2 .* quote"),
    "duplicate column": ("x,y,x\n1,2,3\n", "columns 1 and 3 are each called 'x'"),
    "unknown column": ("Title\nxx,y\n1,2\n", "unknown column 'x'; did you mean 'xx'"),
    "latin-1": ("x,y\n1,Zürich\n".encode("latin-1"), r"not UTF-8 .*Z\\xfcrich.*--encoding"),
    "utf-16": ("x,y\n1,a\n".encode("utf-16"), "not UTF-8.*--encoding"),
    "utf-16 unmarked": ("x,y\n1,a\n".encode("utf-16-le"), "not UTF-8.*--encoding"),
    "empty": ("", "the file is empty"),
    "blank": ("\ufeff\n \n", "the file is empty"),
    "cut gzip": (gzip.compress(b"x\n" + b"1\n" * 99)[:-9], "gzip file is damaged"),
    "cut workbook": (b"PK\x03\x04 and no more", "not a readable workbook"),
    "cut parquet": (b"PAR1\x15\x00 and no more", "not a whole Parquet file"),
    "cut json": ('{"x":1}\n' * 3000 + '{"x":', "line 300"),
    "nested json": ('{"x":[1]}', r"holds '\[1\]'"),
}


@pytest.mark.parametrize(("content", "message"), REFUSED.values(), ids=REFUSED)
def test_refusals_name_the_file_and_the_cause(write, content, message):
    with pytest.raises(DataError, match=f"data.csv: .*{message}") as caught:
        column(write(content))
    assert "\n" not in str(caught.value)


def test_a_late_byte_outside_utf8_is_refused_and_an_encoding_mends_it(write):
    rows = "A,1,1\n" * MANY
    path = write(f"site,depth,count\n{rows}Zürich €,1,2\n{rows}".encode("cp1252"))
    with pytest.raises(DataError, match=r"not UTF-8.*--encoding"):
        totals(path)
    assert totals(File(path, encoding="cp1252"))["Zürich €"] == (1, 0, 1, 2)
    assert totals(File(write(CLEAN.encode("utf-16")), encoding="utf-16")) == EXPECTED
    with pytest.raises(InputError, match="unknown encoding 'klingon'"):
        totals(File(path, encoding="klingon"))


@pytest.mark.parametrize(
    ("written", "keys"),
    [
        (["7", "007", "NA", "", "null"], ["007", "7", "NA", "null", None]),
        (["10", "9", "-1", ""], [-1, 9, 10, None]),
        (["1.10", "1.1", "07.0"], ["07.0", "1.1", "1.10"]),
        (["9" * 20, "1"], ["1", "9" * 20]),
    ],
)
def test_keys_stay_as_written(write, written, keys):
    found = totals(
        write("site,x\n" + "".join(f"{key},{i}\n" for i, key in enumerate(written))), ["x"]
    )
    assert list(found) == keys
    assert [sums[2] for sums in found.values()] == [written.index(str(key or "")) for key in keys]


def test_any_text_names_a_column(write):
    path = write('n,N,*,"a.b ""c"""\n3,10,2,x\n')
    fit = rf.fit(lk.Binomial(), "n", trials="N", weights="*", by=['a.b "c"', "N"], data=path)
    assert fit["x", 10].posterior == rf.Beta(6.5, 14.5)
    with pytest.raises(DataError, match="only the column 'n' matches two"):
        rf.fit(lk.Binomial(), "n", trials="N", data=write("n\n3\n"))


def test_an_interrupt_stays_an_interrupt(write):
    def reduce(relation):
        raise RuntimeError("Query interrupted")  # what DuckDB makes of Ctrl-C

    with pytest.raises(KeyboardInterrupt):
        scan(write("x\n1\n"), lambda header: Wanted(["x"]), reduce)


def test_labels_alone(write):
    assert totals(write("site,x\na,1\n,\n a,2\n,3\n"), []) == {"a": (2, 0), None: (1, 1)}


@pytest.mark.parametrize("name", ['it\'s "mine".csv', "a [1]*?.csv", "site=Z/a.csv", "a.gz", "~a"])
def test_a_name_is_only_a_name(write, name):
    write("site,depth,count\nZ,9,9\n", "a 1.csv")
    assert totals(str(write(CLEAN, name))) == EXPECTED


def test_shards_are_matched_by_column_name_across_formats(write, tmp_path):
    write("site,depth,count\nA,1.5,3\n", "1.csv")
    write("count;depth;site\n1200;2,25;B\n", "2.csv")
    pl.DataFrame({"DEPTH": [-0.5], "count": [0], "site": ["A"]}).write_parquet(tmp_path / "3.pq")
    assert totals(tmp_path / "*") == totals(sorted(tmp_path.iterdir())) == EXPECTED
    write("site,count\nA,1\n", "4.csv")
    with pytest.raises(DataError, match=r"4.csv: unknown column 'depth'"):
        totals(tmp_path / "*")
    write("site,depth,count\nA,1\n", "4.csv")
    with pytest.raises(DataError, match=r"4.csv: line 2"):
        totals(tmp_path / "*")


def test_parquet_keeps_its_types(tmp_path):
    day = datetime.date(2024, 1, 2)
    pl.DataFrame({"site": [" 1"], "day": [day], "x": [1]}).write_parquet(tmp_path / "1.parquet")
    pl.DataFrame({"site": ["2"], "day": [day], "x": [0.5]}).write_parquet(tmp_path / "2.parquet")
    assert totals(tmp_path / "*", ["x"]) == {" 1": (1, 0, 1), "2": (1, 0, 0.5)}
    assert totals(tmp_path / "*", ["x"], "day") == {day: (2, 0, 1.5)}
    with pytest.raises(DataError, match="column 'day' holds DATE values"):
        column(tmp_path / "*", "day")


@pytest.mark.parametrize("writer", ["polars", "pyarrow"])
@pytest.mark.parametrize("likelihood", [lk.Poisson(), lk.Normal()])
def test_nan_in_parquet_is_missing(tmp_path, likelihood, writer):
    nan = float("nan")
    rows = pl.DataFrame({"dose": [1, 1, 1, 1, nan, None], "x": [1, 2, nan, 6, 3, 5]}, strict=False)
    rows.write_parquet(tmp_path / "data", use_pyarrow=writer == "pyarrow")
    found = rf.fit(likelihood, "x", by="dose", data=tmp_path / "data")
    assert list(found.groups) == [1, None]
    assert (list(found.statistics["n"]), list(found.statistics["n_missing"])) == ([3, 2], [1, 0])
    assert found[1].posterior == rf.fit(likelihood, [1, 2, 6]).posterior


def test_partition_folders_supply_keys(tmp_path):
    pl.DataFrame({"x": [1, 2]}).write_parquet(tmp_path / "site=007" / "a.parquet", mkdir=True)
    assert totals(tmp_path / "**" / "*.parquet", ["x"]) == {"007": (2, 0, 3)}


@pytest.mark.parametrize("error", ["#DIV/0!", "#REF!", "#N/A"])
def test_error_cells_read_as_they_do_in_text(tmp_path, error):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["x", "y"])
        sheet.write_row(1, 0, [1, 2])
        sheet.write_formula(2, 0, "=1/0", None, error)
        sheet.write(2, 1, 3)
    assert column(path, "y") == [2, 3]
    if error == "#N/A":
        assert column(path) == [1, None]
    else:
        with pytest.raises(DataError, match=f"column 'x' holds '{error}'"):
            column(path)


def test_a_typed_key_is_not_split_from_its_text(write, tmp_path):
    pl.DataFrame({"site": [2.0], "depth": [1], "count": [1]}).write_parquet(tmp_path / "typed")
    with pytest.raises(DataError, match=r"'site' is DOUBLE in .*typed, but text in .*data\.csv"):
        totals([tmp_path / "typed", write("site,depth,count\n2,1,1\n")])


def test_workbooks(workbook):
    rows = [["Survey"], [], ["Site", "depth", "count"], ["007", 1e-12, 1], [], [7, 1 / 3, " 2"]]
    path = workbook(Data=[*rows, ["NA", "NA", 0]], Empty=[])
    assert totals(path) == {"007": (1, 0, 1e-12, 1), "7": (1, 0, 1 / 3, 2), "NA": (1, 1, 0, 0)}
    assert column(workbook(Notes=[["Read me"]], Data=[["x"], [1.234]])) == [1.234]
    with pytest.raises(DataError, match=r"could be 1\.234 or 1234"):
        column(workbook(Data=[["x"], [7], ["1.234"]]))
    with pytest.raises(DataError, match="the file is empty"):
        column(workbook(Data=[]))
    path = workbook(First=[["x"], [1]], Second=[["x"], *[[2]] * 2000, ["oops"]])
    assert column(File(path, sheet="first")) == [1]
    for sheet, message in [(None, "--sheet"), ("Secnd", "mean 'Second'"), ("Second", "'oops'")]:
        with pytest.raises(DataError, match=message):
            column(File(path, sheet=sheet))


def test_a_merged_key_labels_each_of_its_rows_but_a_merged_number_counts_once(tmp_path):
    with xlsxwriter.Workbook(path := tmp_path / "book.xlsx") as book:
        book.add_worksheet("Notes").merge_range("AA1:AA9", "Read me")
        sheet = book.add_worksheet("Data")
        for cells, value in {
            "AA2:AA3": "site",
            "AA4:AA6": 2024,
            "AB4:AB5": 7,
            "AA8:AA9": 1,
        }.items():
            sheet.merge_range(cells, value)
        sheet.write_row("AB2", ["depth", "count"])
        sheet.write_column("AB6", [1, 2, 3, 4])
        sheet.write_column("AC4", [10, 20, 30, 40, 50, 70])
    assert totals(path) == {1: (2, 0, 7, 120), 2024: (3, 1, 8, 60), None: (1, 0, 2, 40)}


def test_any_name_may_stand_beside_the_data_in_parquet(tmp_path):
    pl.DataFrame({"x": [1, 2], "file_row_number": ["a", "b"]}).write_parquet(tmp_path / "data")
    assert column(tmp_path / "data") == [1, 2]


def test_standard_input_and_pipes_can_be_read_twice(monkeypatch, tmp_path):
    untidy = SAVED_AS["empty rows"].encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(untidy))))
    assert totals("-") == EXPECTED
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[untidy], daemon=True).start()
    assert totals(pipe) == EXPECTED


def test_sources_that_are_not_files(write, tmp_path):
    path = write(CLEAN)
    for source, message in [
        (tmp_path / "absent.csv", "absent.csv: no such file"),
        (tmp_path / "*.tsv", "no file matches"),
        (tmp_path, "is a folder"),
        ([path, tmp_path / "*.csv"], "given twice"),
        ("s3://bucket.invalid/data.csv", "is a URL"),
    ]:
        with pytest.raises(ValueError, match=message):
            totals(source)


def test_totals_kept_in_an_array_are_those_of_a_hash_table(tmp_path, monkeypatch):
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"key": rng.integers(-3000, 3000, 400_000), "x": rng.random(400_000)})
    frame = frame.with_columns(pl.col("key").replace(7, None))
    frame.write_parquet(tmp_path / "rows.parquet")
    monkeypatch.setattr("os.cpu_count", lambda: 1)
    sources = tmp_path / "rows.parquet", frame
    assert_same_statistics(*(rf.fit(lk.Normal(), "x", data=data, by="key") for data in sources))
