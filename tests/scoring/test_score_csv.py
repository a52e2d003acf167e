"""CSV as people save it."""

import gzip
import json

import pytest

CLEAN = "id,x,n,word\n007,1.5,2,ab\n8,-0.25,3,\n"
RESULT = {"id": ["007", "8"], "y": [221.5, 29.75]}


@pytest.mark.parametrize(
    "data",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-16"),
        gzip.compress(CLEAN.encode()),
        CLEAN.strip(),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ","),
        "sep=;\n" + CLEAN.replace(",", ";"),
        CLEAN.replace(",", ";").replace(".", ",").replace("-", "\u2212"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("id,x,n,word", " ID , X,N ,Word"),
        CLEAN.replace("\n", "\n\n  \n"),
        CLEAN.replace("\n", ",\n"),
        "Sales, by x,,,\n,,,\n" + CLEAN,
        CLEAN.replace("1.5,2", '"15e-1", 2.0 ').replace(",3,", ",[3],"),
        "word,other,n,x,id\nab,\xe9,2,1.5,007\n,,3,-.25,8\n".encode("latin-1"),
    ],
)
def test_a_file_as_it_is_really_saved_gives_the_clean_result(score, table_model, data):
    assert score(table_model, data, "--keep", "id") == RESULT


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (CLEAN.replace("-0.25", "n/a"), "in.csv, row 2 (line 3), column 'x': expected float32, found 'n/a'"),
        (CLEAN.replace("-0.25", "n/a").replace("\n", "\r\n\r\n"), "row 2 (line 5), column 'x'"),
        (CLEAN.replace(",2,", ",2.5,"), "row 1 (line 2), column 'n': int32 cannot hold 2.5"),
        (CLEAN.replace(",2,", ",-,"), "column 'n': expected int32, found '-'"),
        (CLEAN.replace("1.5", "1e39"), "float32 cannot hold 1e39"),
        (CLEAN.replace("1.5", '"1,234.5"'), "no thousands separators"),
        (CLEAN.replace("1.5", "1,5"), "row 1 (line 2): the header has 4 cells, and this row has 5"),
        ("x;n;word\n1,5;1;a\n1.234;1;a\n", "row 2 (line 3), column 'x': '1.234' is ambiguous"),
        ("x\tn\tword\n1,234\t1\ta\n", "thousands separators"),
        (CLEAN + ",,,\n", "row 3 (line 4), column 'n': the value is missing"),
        (CLEAN + ",,,\n", "--on-error skip"),
        (CLEAN.replace("ab", '"ab'), "row 1 (line 2): a quote is never closed"),
        (CLEAN.replace("ab", '"ab') + '9,1,1,"c"\n', "row 1 (line 2): a cell starts with a quote, and goes on"),
        ("x;n;word\n1;25.000;a\n", "'25.000' is ambiguous"),
        ("x\tn\tword\tids\n1,234\t1\ta\t3,4\n", "thousands separators"),
        ("n,x,word\n1,1,5,\n2,2,b\n", "row 1 (line 2): the header has 3 cells, and this row has 4"),
        ("n,x,word,\n1,1,5,a\n", "the header has 3 cells, and this row has 4"),
        (CLEAN.replace("ab", "\xe9").encode("latin-1"), "column 'word': the text is not UTF-8"),
        (CLEAN.replace("id", "x"), "2 columns are named 'x'"),
        ("1,2,3\n4,5,6\n", "put a header above it"),
        ("", "in.csv: the file is empty"),
    ],
)
def test_a_fault_is_named_with_its_place(score, table_model, data, message):
    assert message in score.refusal(table_model, data)


def test_an_empty_cell_is_an_absent_feature_and_a_list_is_json(score, example_model):
    data = 'x,n,tags\n1,,\n2,1,"[""a"", ""b""]"\n\n3,[2],[deleted]\n4,,[]\n'
    assert score(example_model, data) == {"joined": ["", "a|b", "[deleted]", ""], "y": [8, 3, 5, 11]}
    assert "invalid JSON" in score.refusal(example_model, "x,tags\n1,\"['a', 'b']\"\n")


def test_a_row_of_bare_separators_is_scored(score, save):
    joining = save(lambda a, b: {"y": a + b}, a=("string", [None]), b=("string", [None]))
    assert score(joining, "a,b\nx,y\n,\n\nz,\n") == {"y": ["xy", "", "z"]}


def test_formulas_are_made_inert_unless_allowed(score, vector_model):
    texts = ["=1+1", "@SUM(A1)", "-2+3", " +x", "-1.5", "plain"]
    data = "=note,x\n" + "".join(f'{text},"[-1,0,0]"\n' for text in texts)
    inert = [f"'{text}" for text in texts[:4]] + texts[4:]
    assert score(vector_model, data, "--keep", "=note", output="o.csv") == {"'=note": inert, "y": ["-1.0"] * 6}
    assert score(vector_model, data, "--keep", "=note", "--allow-formulas", output="o.csv")["=note"] == texts
    assert score(vector_model, data, "--keep", "=note")["=note"] == texts


def test_skipped_rows_go_whole_to_the_rejects_file(score, table_model, tmp_path):
    data = CLEAN + "9,bad,1,a\n10,1\n11,1,1,a\n"
    assert score(table_model, data, "--keep=id", "--on-error=skip") == {
        "id": ["007", "8", "11"],
        "y": [221.5, 29.75, 111],
    }
    assert "scored 3 rows" in score.said and "skipped 2 rows" in score.said
    first, second = map(json.loads, (tmp_path / "out.rejects.jsonl").read_text().splitlines())
    assert (first["file"], first["row"], first["line"], first["column"]) == ("in.csv", 3, 4, "x")
    assert (first["values"], second["text"]) == ({"id": "9", "x": "bad", "n": "1", "word": "a"}, "10,1")


def test_a_header_alone_gives_a_table_with_no_rows(score, table_model):
    for output in ["o.csv", "o.parquet"]:
        assert score(table_model, "x,n,word\n", "--keep=word", output=output) == {"word": [], "y": []}


def test_a_value_is_never_taken_for_the_header(score, save):
    echo = save(lambda x: {"y": x + "!"}, x=("string", [None]))
    assert "no column for 'x'" in score.refusal(echo, "id,letter\n1,a\n2,x\n3,d\n")
    assert score(echo, "x\nfoo\nx;y\n") == {"y": ["foo!", "x;y!"]}
    assert score(echo, 'x ,z\n" a ",1\n b ,2\n') == {"y": [" a !", "b!"]}


def test_a_row_that_cannot_be_split_keeps_its_place_in_a_batch(score, centring_model):
    data = "x,k\n1,a\n2,b,c\n10,a\n20,a\n"
    assert score(centring_model, data, "--batch-size=2", "--on-error=skip") == {"y": [0, -5, 5]}


def test_a_column_too_many_is_put_down_to_a_missing_keep(score, vector_model):
    assert "or the 1 that it does not take with --keep" in score.refusal(vector_model, "id,a,b,c\n7,1,2,3\n")
    assert "--keep" not in score.refusal(vector_model, "a,b\n1,2\n")


def test_numbered_columns_out_of_order_get_a_note(score, vector_model):
    assert score(vector_model, "p1,p10,p2\n1,2,3\n") == {"y": [321]}
    assert "'p10' goes in before 'p2'" in score.said
    score(vector_model, "p2,p10,q1\n1,2,3\n")
    assert "goes in before" not in score.said
