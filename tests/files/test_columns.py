"""Labels, ids, missing cells, and matching a model's columns."""

import numpy as np
import pytest

from certmetric.files.options import Expected

# Many tables here have only two or three rows.
pytestmark = pytest.mark.filterwarnings("ignore:.* with a single row")


def rows(*columns, header=""):
    body = "".join(",".join(map(str, row)) + "\n" for row in zip(*columns, strict=True))
    return f"{header}\n{body}"


SIZES = [1.5, 2.5, 0.5, 3.5, 1.25, 2.75] * 2
CLASSES = [1, 2] * 6


@pytest.mark.parametrize(
    ("content", "label_name"),
    [
        (rows(SIZES, CLASSES), "2"),
        (rows(CLASSES, SIZES), "1"),
        (rows("ab" * 6, SIZES, SIZES), "1"),
        (rows(SIZES, CLASSES, CLASSES, header="a,Target,b"), "Target"),
        (rows(SIZES, CLASSES, SIZES, header="a,y,b"), "y"),
    ],
)
def test_the_label_is_found(read, content, label_name):
    assert read(content).label_name == label_name


@pytest.mark.parametrize(
    ("content", "drop", "label_name", "rival"),
    [
        (rows(CLASSES, SIZES, CLASSES), [], "3", "1"),
        (rows("ab" * 6, SIZES, CLASSES), [], "1", "3"),
        (rows(SIZES, CLASSES, CLASSES, header="x,y,group"), [], "group", "y"),
        (rows(SIZES, CLASSES, SIZES, CLASSES, header="id,won,age,kids"), ["id"], "kids", "won"),
        (rows(SIZES, CLASSES, "ab" * 6, header="age,won,port"), [], "port", "won"),
        (rows(SIZES, CLASSES, CLASSES, header="age,class,outcome"), [], "class", "outcome"),
    ],
)
def test_a_guess_among_columns_draws_a_warning(read, content, drop, label_name, rival):
    with pytest.warns(UserWarning, match=f"but column '?{rival}'? could be it; give --label"):
        assert read(content, drop=drop).label_name == label_name
    assert read(content, drop=drop, label=label_name).label_name == label_name


@pytest.mark.parametrize("label", ["kind", "KIND", "3", "last", "-1"])
def test_ways_to_name_the_label(read, label):
    assert read("a,b,kind\n1,2,3\n", label=label).label_name == "kind"


@pytest.mark.parametrize("drop", [["a", "b"], ["a,b"], ["1-2"], ["first", "2"]])
def test_ways_to_drop_columns(read, drop):
    table = read("a,b,c,label\n1,2,3,x\n", drop=drop)
    assert table.feature_names == ("c",)
    assert "left out columns a, b" in table.notes


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"label": "kind"}, "--label: there is no column 'kind'; the columns are a, label"),
        ({"label": "0"}, "a position from 1 to 2"),
        ({"drop": ["z"]}, "--drop: there is no column 'z'"),
        ({"drop": ["a"]}, "no column is left"),
        ({"label": "a", "drop": ["a"]}, "both name 'a'"),
        ({"decimal": "dot"}, "--decimal must be"),
        ({"separator": "ab"}, "--separator must be"),
        ({"encoding": "klingon"}, "not a known text encoding"),
        ({"skip_rows": 9}, "no rows"),
    ],
)
def test_a_wrong_option_is_named(read, options, message):
    with pytest.raises(ValueError, match=message):
        read("a,label\n1,x\n", **options)


def test_a_text_column_is_named(read):
    with pytest.raises(ValueError, match=r"'home town' holds text such as 'Rome'.*'home town'"):
        read("a,home town,label\n1,Rome,x\n2,Oslo,y\n")


def test_repeated_names_are_made_distinct(read):
    assert read("a,a,b,label\n1,2,3,x\n").feature_names == ("a", "a.2", "b")


def test_an_empty_label_is_unlabelled(read):
    table = read(rows(range(7), ["10", "", "2.0", "?", "+2", "NA", "2e+00"], header="a,label"))
    assert list(table.labels) == ["10", None, "2", None, "2", None, "2"]
    assert table.codes.tolist() == [1, -1, 0, -1, 0, -1, 0]
    assert "3 unlabelled rows" in table.notes[0]


def test_codes_that_only_look_equal_stay_apart(read):
    labels = ["007", "7", "1.1", "1.10", "1e3", "1000"]
    assert list(read(rows(range(6), labels, header="a,label")).labels) == labels


@pytest.mark.parametrize(
    ("labels", "message", "classes"),
    [
        (["red", "Red"], "'Red' and 'red' differ only in case", ("Red", "red")),
        (["d'Or", "d’Or"], "'d’Or' differ only in .* typography", ("d'Or", "d’Or")),
        (["a-b", "a–b"], "'a–b' differ only in .* typography", ("a-b", "a–b")),
        (["red", "red "], "'red' and 'red ' differ only in padding", ("red",)),
        (["red", " red"], "' red' and 'red' differ only in padding", ("red",)),
        (["EU", "NA"], "'NA' was taken as a class", ("EU", "NA")),
        (["-1", "2"], "'-1' was taken as a class", ("-1", "2")),
    ],
)
def test_doubtful_labels_draw_a_warning(read, labels, message, classes):
    with pytest.warns(UserWarning, match=message):
        assert read(rows([1, 2], labels, header="a,label")).classes == classes


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("a", range(1, 13)),
        ("a", [5, 3, 9, 1, 12, 7, 2, 11, 4, 8, 10, 6]),
        ("a", [1_000_000 + 7919 * i % 50_000 for i in range(12)]),
        ("PatientID", [4, 4, 90, 17] * 3),
    ],
)
def test_an_id_draws_a_warning_and_is_kept(read, name, values):
    with pytest.warns(UserWarning, match=f"looks like an id.*--drop {name}"):
        table = read(rows(values, SIZES, CLASSES, header=f"{name},b,label"))
    assert table.feature_names == (name, "b")


HOLES = "a,b,label\n1,2,x\n\n3,?,y\n5,8,x\n,5,y\n"


def test_missing_cells_are_refused_with_their_place(read):
    with pytest.raises(ValueError, match=r"row 2 \(line 4\), column 'b' is missing \(\?\); for 2"):
        read(HOLES)


def test_missing_cells_can_be_dropped_or_filled(read):
    dropped = read(HOLES, missing="drop")
    assert (dropped.features.tolist(), dropped.row_numbers.tolist()) == ([[1, 2], [5, 8]], [1, 3])
    assert read(HOLES, missing="mean").features.tolist() == [[1, 2], [3, 5], [5, 8], [3, 5]]


@pytest.mark.parametrize("first", ["?,?,x", ",,x", "NA,NA,z", ",,z"])
def test_a_first_row_without_values_is_not_skipped_as_units(read, first):
    with pytest.raises(ValueError, match="row 1 "):
        read(f"a,b,label\n{first}\n1,2,x\n3,4,y\n")


def test_a_column_without_values_is_named(read):
    with pytest.raises(ValueError, match="column 'b' has no values; give --drop b"):
        read("a,b,label\n1,,x\n2,,y\n", missing="mean")


NAMED = Expected(("a", "b"), True, "kind", ("id", "a", "b", "kind"), np.array([10.0, 20.0]))
UNNAMED = Expected(("2", "3"), False, "4", ("1", "2", "3", "4"))


@pytest.mark.parametrize(
    ("content", "expected", "label"),
    [
        ("b,note,kind,a\n2,hello,x,1\n", NAMED, "x"),
        ("B,A\n2,1\n", NAMED, None),
        ("1,2\n", NAMED, None),
        ("7,1,2,x\n", NAMED, "x"),
        ("7,1,2,x\n", UNNAMED, "x"),
        ("p,q\n1,2\n", UNNAMED, None),
    ],
)
def test_a_models_columns_are_matched(read, content, expected, label):
    table = read(content, expected=expected)
    assert (table.features.tolist(), table.labels[0]) == ([[1, 2]], label)


def test_columns_that_cannot_be_matched_are_refused(read):
    with pytest.raises(ValueError, match="the model needs the column b; the file has a, c"):
        read("a,c\n1,2\n", expected=NAMED)
    # Either the id or the label is gone, and nothing says which.
    with pytest.raises(ValueError, match="--label and --drop"):
        read("1,2,3\n", expected=UNNAMED)
    assert read("1,2,3\n", expected=UNNAMED, drop=["1"]).features.tolist() == [[2, 3]]


def test_new_rows_are_filled_with_the_training_mean(read):
    table = read("a,b\n1,\n,4\n3,5\n", expected=NAMED, missing="mean")
    assert table.features.tolist() == [[1, 20], [10, 4], [3, 5]]


def test_a_libsvm_file_may_leave_out_a_models_features(read):
    table = read("1 2:5\n", expected=Expected(("1", "2", "3"), False, "label"))
    assert table.features.tolist() == [[0, 5, 0]]


def test_serial_numbers_in_a_models_column_of_dates_are_named(read):
    text = "sold,label\n{},x\n{},x\n{},y\n{},y\n"
    trained = read(text.format(*(f"2023-01-0{day}" for day in range(5, 9))), as_is=True)
    with pytest.raises(ValueError, match=r"'44931' is not a date .* serial numbers"):
        read(text.format(*range(44931, 44935)), as_is=True, expected=trained.columns)
