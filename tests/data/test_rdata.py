import json
from base64 import b64decode
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from numpy import inf, nan
from numpy.testing import assert_equal

import jagsflow as jf
from jagsflow.bugs.program import r_dump

R = json.loads((Path(__file__).parents[1] / "reference/rjags_files.json").read_text())
VALUES = {
    "N": 3,
    "y": [1.5, nan, nan, inf, -inf, 0.1 + 0.2],
    "count": [2, nan],
    "flag": [1, nan, 0],
    "M": [[1, 3, 5], [2, 4, nan]],
    "A": np.arange(1, 25).reshape((2, 3, 4), order="F") / 2,
    "group": [2, 1, nan],
    "named": [1, 2],
    "empty": [],
    "my var": 1e-300,
    "frame": [[1, 0.5], [2, nan]],
    "down": [2, 1, 0, -1],
    "scaled": [[-1], [0], [1]],
    ".RNG.name": "base::Super-Duper",
}


@pytest.fixture
def read(tmp_path):
    def read(content, name="data.R", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return jf.read_data(path, **options)

    return read


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for name, value in expected.items():
        assert np.shape(found[name]) == np.shape(value), name
        assert_equal(np.asarray(found[name]), np.asarray(value), name)


@pytest.mark.parametrize("name", R["files"])
def test_reads_what_r_writes(read, name):
    assert_same(read(b64decode(R["files"][name]), name), VALUES)


def test_reads_what_jagsflow_writes(read):
    values = VALUES | {"one": [5], "big": 1e22}
    assert_same(read(r_dump(values)), values)


def test_reads_old_dumps(read):
    text = """
        "M" <- structure(as.integer(c(1, 2, 3, 4, 5, 6)), .Dim = as.integer(c(2, 3)))  # a matrix
        `n.obs` = 2L; 'x' <- c(NA_real_, -.5, 1E+2, 1:2, T)
        nothing <- NULL
    """
    assert_same(
        read(text), {"M": [[1, 3, 5], [2, 4, 6]], "n.obs": 2, "x": [nan, -0.5, 100, 1, 2, 1]}
    )
    old_list = 'd <- structure(list(1, c(2, 3)), .Names = c("a", "b"))'
    assert_same(read(old_list), {"a": 1, "b": [2, 3]})


def test_bugs_lists_fill_by_row_as_in_rjags(read):
    assert_same(read(R["bugs"]["text"]), {"N": 2, "A": np.array(R["bugs"]["A"], dtype=float)})


def test_an_array_that_either_program_could_have_written_warns(read):
    text = "list(M = structure(c(1, 2, 3, 4), .Dim = c(2, 2)))"
    with pytest.warns(jf.JagsflowWarning, match="filled by row"):
        assert_same(read(text), {"M": [[1, 2], [3, 4]]})
    assert_same(read(text, dialect="r"), {"M": [[1, 3], [2, 4]]})


@pytest.mark.parametrize("dim", ["c(3L, 2L)", "3:2", "as.integer(c(3, 2))"])
def test_an_older_dput_fills_by_column(read, dim):
    text = f"list(M = structure(c(1, 2, 3, 4, 5, 6), .Dim = {dim}))"
    assert_same(read(text), {"M": [[1, 4], [2, 5], [3, 6]]})


def test_a_workspace_may_hold_functions(read):
    # From R: y <- c(1, 2); N <- 2; f <- function(x) x + 1; save(y, N, f)
    content = b64decode(
        "H4sIAAAAAAAAAwtyiTDmiuBiYGBgZmBhYmJgZgUyGVhDQ9x0LRiAIkAOIwMLAyeIrgQSfEDMZP+BAQwcGGAAVaEf"
        "VCEjLgVpQAFmIOMvukQFkPgNxP+AmA1ZQhtkL1D1fwgNMR7mDqiGfwBu91MBzQAAAA=="
    )
    with pytest.warns(jf.JagsflowWarning, match="Left out: f is a function"):
        assert_same(read(content, "work.RData"), {"y": [1, 2], "N": 2})


def test_json_has_rows_first_and_null_for_na(read):
    text = '{"N": 2, "M": [[1, null, 3], [true, "NA", "-Inf"]], "gap": null}'
    assert_same(read(text, "d.json"), {"N": 2, "M": [[1, nan, 3], [1, nan, -inf]], "gap": nan})


def test_one_list_a_chain(read):
    expected = [{"mu": 1}, {"mu": 2}]
    assert read(json.dumps(expected), "inits.json") == expected
    assert read("list(list(mu = 1), list(mu = 2))") == expected
    assert read("inits <- list(list(mu = 1), list(mu = 2))") == expected
    assert read(b64decode(R["chains"]), "inits.rds") == expected
    assert read('[{".RNG.name": ["a::b"]}]', "inits.json") == [{".RNG.name": "a::b"}]


def test_a_data_frame_gives_its_numeric_columns(read):
    with pytest.warns(jf.JagsflowWarning, match="Left out: id"):
        assert_same(read(b64decode(R["frame"]), "frame.rds"), {"y": [1, nan]})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_encodings_and_windows_line_ends(read, encoding):
    dump = "# lead in µg/L\r\ny <-\r\nc(1, 2)\r\n"
    assert_same(read(dump.encode(encoding)), {"y": [1, 2]})
    assert_same(read('{"y":\r\n[1, 2]}\r\n'.encode(encoding), "d.json"), {"y": [1, 2]})


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("d.R", 'x <- 1\ny <- print("hello")', r"line 2 calls print\(\).*never run"),
        ("d.R", "x <- 1\ny <- x", "line 2 refers to x"),
        ("d.R", "x <- 1\ny <- 2 * 3", "line 2, at '\\* 3'"),
        ("d.R", "x <- 5 -3", "line 1"),
        ("d.R", "x <- c(1, 2", "brackets"),
        ("d.R", 'x <- c("a", "b")', "x holds 'a'"),
        ("d.R", "x <- structure(1:5, dim = 2:3)", "5 values.*2 x 3"),
        ("d.R", "x <- 1:1e12", "10,000,000"),
        ("d.R", "x <- 0x1p9999", "too large"),
        ("d.R", "x <- numeric(6e6); y <- numeric(6e6)", "10,000,000"),
        ("d.R", "x <- " + "c(" * 2000 + "1" + ")" * 2000, "levels deep"),
        ("d.R", "list(1, 2)", "no names"),
        ("d.R", "list(x = 1, x = 2)", "names x twice"),
        ("d.R", "a <- list(x = 1); b <- list(x = 2)", "a is a list inside a list"),
        ("d.json", '{"x": ' + "[" * 50 + "]" * 50 + "}", "levels deep"),
        ("d.json", '{"x": [[1, 2], [3]]}', "different lengths"),
        ("d.json", '{"x": 1,}', "not valid JSON"),
        (
            "D.CSV",
            '"y","c"\n2,1\n',
            "table.*R dumps, BUGS lists, JSON, .rds and .RData.*read_table",
        ),
        ("d.xlsx", b"PK\3\4\0", "table.*read_table"),
        ("d.rds", "x <- 1", "not a readable .rds"),
        ("d.rds", b64decode(R["huge"]), "10,000,000"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_bad_files_are_refused(read, name, content, message):
    with pytest.raises(jf.DataError, match=f"Cannot read .*{name}.*{message}"):
        read(content, name)


def test_a_missing_file(tmp_path):
    with pytest.raises(jf.DataError, match="nowhere.R: No such file"):
        jf.read_data(tmp_path / "nowhere.R")


def calls(values):
    functions = st.sampled_from(["c", "list", "structure", "as.integer", "numeric"])
    keywords = st.sampled_from(["", "", "a=", ".Dim=", "dim=", ".Data=", "names=", "row.names="])
    arguments = st.lists(st.builds(str.__add__, keywords, values), max_size=3).map(",".join)
    return st.builds("{}({})".format, functions, arguments)


ATOMS = ["0", "2L", "-1", "1.5", "1:4", "1e999", "1e999:1e999", "NA", "NULL", "'a'", "0x1p9999"]
R_VALUES = st.recursive(st.sampled_from(ATOMS), calls, max_leaves=8)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=2),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(["a", ".RNG.name"]), inner),
    max_leaves=8,
)
FILES = st.one_of(
    st.tuples(R_VALUES | R_VALUES.map("n <- 1; x <- {}".format), st.just("d.R")),
    st.tuples(JSON_VALUES.map(json.dumps), st.just("d.json")),
    st.tuples(st.binary() | st.text(), st.sampled_from(["d.R", "d.json", "d.rds", "d.RData"])),
)


@pytest.mark.filterwarnings("ignore::jagsflow.JagsflowWarning")
@settings(
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=300,
    suppress_health_check=list(HealthCheck),
)
@given(FILES)
def test_any_file_gives_numbers_or_a_data_error(read, file):
    try:
        found = read(*file)
    except jf.DataError:
        return
    for values in found if isinstance(found, list) else [found]:
        values.pop(".RNG.name", None)
        assert all(np.asarray(value).dtype == float for value in values.values())
