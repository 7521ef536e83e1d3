"""Files as people save them give the clean file's result, or a message that names the cause."""

import gzip
import io
import os
import sys
import threading

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import raiffa as rf
from raiffa import likelihoods as lk
from raiffa.errors import DataError, InputError
from raiffa.files.scanning import scan
from raiffa.files.sources import File
from raiffa.sufficient.schema import Wanted
from tests.files.readings import CLEAN, EXPECTED, MANY, column, totals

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
    "row names": '"site","depth","count"\n"a","A",1.5,3\n"b","B",2.25,1200\n"c","A",-0.5,0\n',
    "write.table": '"site" "depth" "count"\n"1" "A" 1.5 3\n"2" "B" 2.25 1200\n"3" "A" -0.5 0\n',
    "row names and tabs": "site\tdepth\tcount\nu\tA\t1.5\t3\nv\tB\t2.25\t1200\nw\tA\t-.5\t0\n",
    "aligned": "  site  depth count\n     A    1.5     3\n"
    "     B   2.25  1200 \n     A   -0.5     0\n",
    "printed": "  site  depth  count\n0    A   1.50      3\n1    B   2.25   1200\n2 A -0.5 0\n",
    "title over spaces": "Depth and count by site\n" + CLEAN.replace(",", " "),
    "savetxt": "# " + CLEAN.replace(",", " "),
    "savetxt with commas": "# " + CLEAN,
    "padded quotes": 'depth, site, count\n1.5, "A", 3\n2.25,  "B",  "1200"\n-0.5,   "A", 0\n',
    "metadata": "Group by,site\nMetric,count\nYear,2024\n\n" + CLEAN,
    "code fence": f"```csv\n{CLEAN}```\n",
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


@settings(max_examples=30)
@given(st.lists(st.sampled_from(["\n", "\r\n", "\r", "\n\n", "\r\n \r\n"]), min_size=5, max_size=5))
def test_no_mixture_of_line_ends_loses_a_cell(tmp_path_factory, ends):
    path = tmp_path_factory.mktemp("ends") / "data.csv"
    lines = ["Title", *CLEAN.split()]
    path.write_bytes("".join(map(str.__add__, lines, ends)).encode())
    assert totals(path) == EXPECTED


@settings(max_examples=40)
@given(st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=1))
def test_no_number_is_rounded(tmp_path_factory, values):
    path = tmp_path_factory.mktemp("floats") / "data.csv"
    path.write_text("\n".join(["x", *map(repr, values)]))
    assert column(File(path, totals=False)) == values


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
        ('{"X":1,"x":2}\n{"x":"3","X":4}', [2, 3]),
        ('"x"\n"1",3\n"2",5\n', [3, 5]),
        ('"x"\n"1" 3\n"2" 5\n', [3, 5]),
        ("x\n1,3.5\n2,5\n", [3.5, 5]),
        ("x\n12,5\n9,75\n", [12.5, 9.75]),
        ("w x y\n1  3\n4 5 6\n", [None, 5]),
        ("x\ty\n1.234\t0.5\n2\t1\n", [1.234, 2]),
        ("x\n", []),
        ('x,y\n"$1,200",a\n$5,b\n7,c\n', [1200, 5, 7]),
        (
            'x,y\n-$2.50,a\n$-3,a\n"($1,200.25)",a\n $ -   ,a\n$ (4),a\n',
            [-2.5, -3, -1200.25, 0, -4],
        ),
        ("x;y\n1.200,50\u00a0€;a\n-3 €;b\n", [1200.5, -3]),
        ("x\n5.9%\n-12 %\n0\nNA\n", [0.059, -0.12, 0, None]),
        ("x;y\n5,9%;a\n", [0.059]),
        ("x,y\n" + "1,a\n" * 200 + '"$1,200",a\n' + "1,a\n" * 30, [1] * 200 + [1200] + [1] * 30),
        ('x,rate\n"12,000",5.0%\n600,4.8%\n', [12000, 600]),
        ('x,note\n1,"see\nx,a,b,c\nbelow"\n2,b\n', [1, 2]),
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
    "percentage among numbers": ("x\n12%\n15\n", "plain numbers and percentages"),
    "late percentage": ("x\n" + "0.5\n" * MANY + "12%\n", "plain numbers and percentages"),
    "late number among percentages": ("x\n" + "5%\n" * 200 + "12\n" + "5%\n" * 200, "plain"),
    "two currencies": ("x\n" + "$5\n" * 200 + "€5\n" + "$5\n" * 200, "convert them to one unit"),
    "another unit": ("x\n12 kg\n", "'12 kg'.*remove any other"),
    "two readings of an amount": ('x,y\n"1,659 €",a\n', "could be 1659 or 1.659"),
    "two readings": ('x,y\n"1,234",a\n7,b\n', "'x' holds '1,234', which could be 1234 or 1.234"),
    "two readings beside points": ('x,y\n"1,234",a\n7.5,b\n', "--decimal"),
    "two readings of a point": ("x;y\n1.234;a\n7,5;b\n", "could be 1.234 or 1234"),
    "late doubt": ("x;y\n" + "12;a\n" * MANY + "1.234;b\n", "'1.234', which could be"),
    "mixed marks": ("x;y\n1,5;a\n2.5;b\n", "'1,5' in column 'x', but '2.5'"),
    "long row": ("x,y\n1,a\n1,234,b\n", r"line 3 \('1,234,b'\) has more cells"),
    "long row that ends empty": ("y,x,z\na,900,ok\nb,1,234,\nc,8,\n", r"line 3 \('b,1,234,'\)"),
    "long last row": ("y,x\na,1\nYork, UK,3\n", "line 3"),
    "long row among trailing separators": ("y,x\n" + "a,1,\n" * 30 + "b,1,234\n", "'b,1,234' has"),
    "long rows that are no row names": ("y,x\na,1,5\nb,2,25\n", "line 2 .* more cells"),
    "short last row": ("y,x,n\na,1,2\nc,30\n", r"line 3 \('c,30'\) has only 2"),
    "bad last cell": ("y,x\na,1\nb,oops\n", "'oops'"),
    "remark among rows": ("y,x\na,1\nsecond batch\nb,2\n", "line 3 .*second batch"),
    "open quote in the last rows": ('y,x\na,1\n"b,2\nc,3\n', "line 3 .* quote"),
    "open quote among line breaks": ('y,x\n"a\nb",1\n"b,2\n' + "c,3\n" * MANY, "quote"),
    "another separator at the end": ("y,x\na,1\nb;2\nc;3\n", "line 3"),
    "wider header below": (
        "g,x\n" + "a,1\n" * 20 + "g,x,note\na,5,ok\n",
        "lines 1 and 22 .* header",
    ),
    "repeated header": ("g,x\na,1\n\ufeffg,x\na,5\n", "header again"),
    "row names or decimal commas": ("x\n1,3\n2,5\n3,4\n", "'1,3' could be .* R's name.*--decimal"),
    "a point among unused commas": ("x\ty\n1.234\t0,5\n2\t1\n", "could be 1.234 or 1234"),
    "stata": (b"<stata_dta><header>\xff", "a Stata file"),
    "old stata": (b"\x72\x02\x01\x00\x01\x00", "a Stata file"),
    "sas": (b"HEADER RECORD*******LIBRARY HEADER RECORD!!!!!!!", "a SAS file"),
    "spss": (b"$FL2@(#) SPSS DATA FILE", "an SPSS file"),
    "rds": (gzip.compress(b"X\n\0\0\0\3"), "an R data file"),
    "web page": ("<html><table><tr><td>x", "HTML"),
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


@pytest.mark.parametrize(("decimal", "expected"), [(".", [3, 5]), (",", [1.3, 2.5])])
def test_the_decimal_mark_tells_row_names_from_numbers(write, decimal, expected):
    assert column(File(write("x\n1,3\n2,5\n"), decimal=decimal)) == expected


def test_files_read_together_share_a_decimal_mark(write):
    days = [write("g\tx\na\t1.200,5\n", "mon.tsv"), write("g\tx\na\t1.300\n", "tue.tsv")]
    assert column(days) == [1200.5, 1300]
    write("g\tx\n" + "a\t1\n" * MANY + "a\t2,5\n" + "a\t1\n" * MANY, "mon.tsv")
    with pytest.raises(DataError, match=r"tue.tsv: .*could be 1.3 or 1300"):
        column(days)


def test_a_decimal_mark_is_for_text_and_not_for_stored_numbers(write, workbook):
    book = workbook(Data=[["x"], [1.125], [2.375], ["2,5"]])
    lines = write('{"x":1.125}\n{"x":2.375}\n{"x":"2,5"}')
    for path in (book, lines):
        assert column(path) == column(File(path, decimal=",")) == [1.125, 2.375, 2.5]


def test_further_words_are_missing_in_every_format(write, workbook, tmp_path):
    rows = [["site", "x"], ["a", "1.5"], ["a", "Too Few"], ["?", "-99.0"], ["a", "NA"]]
    pl.DataFrame({"site": ["a", "a", "?", "a"], "x": [1.5, None, -99, None]}).write_parquet(
        tmp_path / "typed"
    )
    text = write("\n".join(map(",".join, rows)))
    book = workbook(Data=[*rows[:3], ["?", -99], rows[4]])
    for path in (text, book, tmp_path / "typed"):
        found = totals(File(path, missing=["too few", "?", "-99"]), ["x"])
        assert found == {"a": (3, 2, 1.5), None: (1, 1, 0)}
    with pytest.raises(DataError, match=r"'Too Few', which is not a number.*--missing"):
        column(File(text, missing="n.d."))


@pytest.mark.parametrize("before", [0, MANY])
def test_the_spellings_of_a_key_are_one_group(write, before):
    def found(*keys):
        rows = "".join(f"{key},1\n" for key in [*keys[:1] * before, *keys, *keys[:1] * before])
        groups = totals(write("site,x\n" + rows), ["x"])
        return {key: sums[0] - 2 * before * (str(key) == keys[0]) for key, sums in groups.items()}

    assert found("1", "1.0", "10.0", " 2") == {1: 2, 2: 1, 10: 1}
    assert found("Z\u00fcrich", "Zu\u0308rich") == {"Z\u00fcrich": 2}


def test_a_repeated_header_is_no_category(write):
    with pytest.raises(DataError, match="'site' is in the header again"):
        totals(write("site,x\na,1\nsite,x\nb,1\n"), [])


@pytest.mark.parametrize(
    "note",
    ["Hello,\nit came late, and damp.\n", "b,2,c\n" * 9 + "b,2,", "b,dent,c\n" * 9 + "b,dent,"],
)
def test_line_breaks_in_the_cells_of_a_large_file(write, note):
    path = write("site,x,note\n" + f'a,1,"{note}"\n' * 300_000)
    assert totals(path, ["x"]) == {"a": (300_000, 0, 300_000)}


def test_a_glob_passes_over_marker_files_only(write, tmp_path):
    for name in ("_SUCCESS", "_committed_42", "~$book.xlsx"):
        write("", name)
    write("x\n1\n", "_2023.csv"), write("x\n2\n", "part-0.csv")
    assert column(tmp_path / "*") == [1, 2]
