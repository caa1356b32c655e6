"""A header above equally long rows is read as that, whatever the cells hold."""

import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest

pytestmark = pytest.mark.filterwarnings(
    "ignore:.* (is not a number|with a single row|read as data)"
)

ODD_CELLS = [
    *("18 - 24", "1;2", "a|b|c", "3+", "#ff0000", "% of total", "Total", "Mean", "west", "1"),
    *("2023-01-01 10:30", "a, b", 'say "no"', "two\nlines, 1", "note:", "kg", "", "NA"),
]


@pytest.mark.parametrize("others", ["words", "numbers", "empty"])
@pytest.mark.parametrize("place", [0, -1, slice(None)], ids=["first", "last", "all"])
@pytest.mark.parametrize("cell", ODD_CELLS)
def test_no_row_is_lost_and_no_cell_is_split(read, cell, place, others):
    a = np.array([f"row {letter}" for letter in "abcdefgh"], dtype=object)
    b = np.array([*"pqrstuvw"] if others == "words" else np.arange(8) + 0.5, dtype=object)
    a[place] = cell
    if others == "empty":
        b[place] = ""
    table = read(pd.DataFrame({"a": a, "b": b}).to_csv(index=False), label="none", as_is=True)
    assert (table.feature_names, len(table.labels)) == (("a", "b"), 8)


@pytest.mark.parametrize("header", [None, True])
@pytest.mark.parametrize("above", ["", "Survey\n\n"])
@pytest.mark.parametrize("index", [False, True])
def test_the_like_of_3_plus_in_the_first_row_does_not_replace_the_header(
    read, index, above, header
):
    frame = pd.DataFrame({"kids": ["3+", 0, 1, 2], "town": list("pqrs"), "won": list("xyxy")})
    table = read(above + frame.to_csv(index=index), label="won", as_is=True, header=header)
    assert (table.feature_names, len(table.labels)) == (("kids", "town"), 4)


def test_a_table_of_text_may_have_a_title_and_a_note(read):
    text = "Survey,,\n,,\na,b,label\np,q,x\nr,s,y\nt,u,x\n,,\nSource: us,,\n"
    table = read(text, as_is=True)
    assert (table.feature_names, list(table.labels)) == (("a", "b"), ["x", "y", "x"])


def parquet(**columns):
    stream = io.BytesIO()
    pa.parquet.write_table(pa.table(columns | {"label": list("xyx")}), stream)
    return stream.getvalue()


def test_a_tensor_column_is_spread_out(read):
    tensors = np.arange(12.0).reshape(3, 2, 2)
    table = read(parquet(e=pa.FixedShapeTensorArray.from_numpy_ndarray(tensors)))
    np.testing.assert_array_equal(table.features, tensors.reshape(3, 4))


@pytest.mark.parametrize("size", [-1, 2], ids=["list", "fixed"])
def test_a_null_list_is_a_row_of_missing_cells(read, size):
    try:
        content = parquet(e=pa.array([[1, 2], None, [5, 6]], pa.list_(pa.float32(), size)))
    except pa.ArrowNotImplementedError:
        pytest.skip("this pyarrow cannot write a null list of fixed size")
    with pytest.raises(ValueError, match="row 2, column 'e_0' is missing"):
        read(content)
    assert read(content, missing="mean").features.tolist() == [[1, 2], [3, 4], [5, 6]]


def test_formulas_without_saved_values_are_named_and_can_be_dropped(read):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    book.active.append(["a", "twice", "label"])
    for row, label in enumerate("xyxy", 2):
        book.active.append([row, f"=2*A{row}", label])
    book.save(stream)
    with pytest.raises(ValueError, match="column 'twice' has formulas without saved values"):
        read(stream.getvalue(), as_is=True)
    assert read(stream.getvalue(), drop=["twice"]).features.tolist() == [[2], [3], [4], [5]]


@pytest.mark.parametrize(
    "text",
    [
        "year,inf\n1948,8.1\n1949,-1.2\n1950,1.3\n",
        "size,mass\n1,2\n3,4\nunknown,\n",
        "country,1999,2000\nChad,745,2666\nPeru,37737,80488\nMali,2,7\n",
        'name,code,note\nChad,TD,a\nPeru,"PE\nPER",b\nSouth Sudan,,\n',
    ],
)
def test_odd_names_and_cells_of_several_lines_cost_no_row(read, text):
    table = read(text, label="none", as_is=True)
    assert (",".join(table.feature_names), len(table.labels)) == (text.split()[0], 3)
