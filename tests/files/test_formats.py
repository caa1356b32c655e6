"""Every format other than delimited text, whole and damaged."""

import gzip
import io
import itertools
import os
import tarfile
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet
import pytest
import scipy.io
import scipy.sparse
import xlwt
from sklearn.datasets import dump_svmlight_file

from certmetric.files import limits, source
from certmetric.files.mat import parse_mat
from certmetric.files.matrix import read_matrix
from certmetric.files.npz import parse_npz
from certmetric.files.reader import read_table

# Many tables here have only two or three rows.
pytestmark = pytest.mark.filterwarnings("ignore:.* with a single row")

X = np.array([[1.5, 0, 3], [0, 2.25, 6], [7, 8, 0], [1, 0, 0.125]])
Y = np.array([1, 2, 2, 1])
FRAME = pd.DataFrame(X, columns=list("abc")).assign(kind=Y)
CELLS = [list(FRAME.columns), *FRAME.to_numpy().tolist()]
ARFF = """\
% A comment
@RELATION test
@attribute a numeric
@ATTRIBUTE 'b' REAL % another
@attribute c integer
@attribute kind {1, 2}

@DATA
"""
KEEL = """\
@relation test
@attribute kind{1,2}
@attribute a real[0.0,7.0]
@attribute b real [0.0, 8.0]
@attribute c real[0,6]
@inputs a, b, c
@outputs kind
@data
"""


def saved(write):
    stream = io.BytesIO()
    write(stream)
    return stream.getvalue()


def npz(**arrays):
    return saved(lambda stream: np.savez(stream, **arrays))


def mat(version="5", **arrays):
    return saved(lambda s: scipy.io.savemat(s, arrays, format=version, do_compression=True))


def xlsx(merge=None, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
        if merge:
            sheet.merge_cells(merge)
    return saved(book.save)


def xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for (row, column), cell in np.ndenumerate(np.array(rows, dtype=object)):
        sheet.write(row, column, cell)
    return saved(book.save)


def zipped(members):
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return stream.getvalue()


def rezipped(content, changes):
    archive = zipfile.ZipFile(io.BytesIO(content))
    members = {name: archive.read(name) for name in archive.namelist()}
    for old, new in changes.items():
        assert any(old in part for part in members.values())
        members = {name: part.replace(old, new) for name, part in members.items()}
    return zipped(members)


STRICT = {
    b"schemas.openxmlformats.org/spreadsheetml/2006": b"purl.oclc.org/ooxml/spreadsheetml",
    b"schemas.openxmlformats.org/officeDocument/2006": b"purl.oclc.org/ooxml/officeDocument",
}
LIBSVM = saved(lambda stream: dump_svmlight_file(X, Y, stream, zero_based=False))
FILES = {
    "plain.xlsx": xlsx(data=CELLS),
    "headerless.xlsx": xlsx(data=CELLS[1:]),
    "offset.xlsx": xlsx(data=[["Title"], [], *([None, *row] for row in CELLS), [], ["Source"]]),
    "notes.xlsx": xlsx(notes=[["Year", 2024]], data=CELLS),
    "text.xlsx": xlsx(data=[[str(cell).replace(".", ",") for cell in row] for row in CELLS]),
    "merged.xlsx": xlsx(data=CELLS, merge="D3:D4"),
    "index.xlsx": saved(FRAME.to_excel),
    "strict.xlsx": rezipped(xlsx(data=CELLS), STRICT),
    "huge-merge.xlsx": rezipped(xlsx(data=CELLS, merge="F1:G2"), {b"F1:G2": b"F1:XFD1048576"}),
    "long-merge.xlsx": rezipped(xlsx(data=CELLS, merge="F1:G2"), {b"F1:G2": b"F1:F1048576"}),
    "offset-merged.xlsx": xlsx(data=[[], *([None, *row] for row in CELLS)], merge="E4:E5"),
    "plain.xls": xls(CELLS),
    "plain.ods": saved(lambda stream: FRAME.to_excel(stream, engine="odf")),
    "misnamed.csv": xlsx(data=CELLS),
    "plain.parquet": saved(FRAME.to_parquet),
    "index.parquet": saved(FRAME.set_axis([9, 3, 5, 1]).to_parquet),
    "named-index.parquet": saved(FRAME.set_index(pd.Index(list("sstt"), name="who")).to_parquet),
    "two-indexes.parquet": saved(FRAME.assign(u=Y + 5, v=0.5).set_index(["u", "v"]).to_parquet),
    "label-index.parquet": saved(FRAME.set_index("kind").rename_axis("class").to_parquet),
    "lists.parquet": saved(pd.DataFrame({"e": list(X), "kind": pd.Categorical(Y)}).to_parquet),
    "plain.arff": ARFF + FRAME.to_csv(header=False, index=False),
    "quoted.arff": ARFF + FRAME.to_csv(header=False, index=False, quoting=1, quotechar="'"),
    "tabs.arff": ARFF + FRAME.to_csv(header=False, index=False, sep="\t"),
    "sparse.arff": ARFF + "{0 1.5, 2 3}\n{1 2.25,2 6,3 2}\n{0 7, 1 8, 3 '2'}\n{0 1, 2 .125}\n",
    "keel.dat": KEEL + FRAME[["kind", *"abc"]].to_csv(header=False, index=False),
    "from-one.libsvm": LIBSVM,
    "from-zero.txt": saved(lambda s: dump_svmlight_file(X, Y, s, comment="Made up", query_id=Y)),
    "windows.libsvm": LIBSVM.decode().replace("\n", " \r\n").encode("utf-16"),
    "packed.gz": gzip.compress(LIBSVM),
    "plain.npz": npz(X=X, y=Y),
    "other-names.npz": npz(arr_0=X, arr_1=Y.astype("S")),
    "class-names.npz": npz(X=X, y=Y, target_names=["u", "v", "w"]),
    "zipped.npz.zip": zipped({"a.npz": npz(X=X, y=Y)}),
    "table.csv.zip": zipped({"d/": "", "d/t.csv": FRAME.to_csv(), "__MACOSX/d/._t.csv": "x"}),
    "one-matrix.npz": npz(table=FRAME.to_numpy()),
    "records.npy": saved(lambda stream: np.save(stream, FRAME.to_records(index=False))),
    "plain.mat": mat(fea=X, gnd=Y[:, None]),
    "old.mat": mat("4", X=X, y=Y.astype(float)),
    "transposed.mat": mat(X=X.T, y=Y),
    "sparse.mat": mat(X=scipy.sparse.csc_array(X), y=Y),
    "struct.mat": mat(d={"X": X, "y": Y.astype(str).astype(object)}),
    "ascii.mat": FRAME.to_csv(header=False, index=False, sep=" ", float_format="%.7e"),
}


@pytest.mark.parametrize("name", FILES)
def test_every_format_gives_the_same_table(read, name):
    table = read(FILES[name], name)
    np.testing.assert_array_equal(table.features, X)
    assert list(table.labels) == ["1", "2", "2", "1"]


def test_arff_agrees_with_scipy(read):
    records, _ = scipy.io.arff.loadarff(io.StringIO(FILES["plain.arff"]))
    theirs = np.column_stack([records[name] for name in records.dtype.names[:3]])
    np.testing.assert_array_equal(read(FILES["plain.arff"]).features, theirs)


def test_arff_text_may_hold_commas_quotes_and_per_cent(read):
    table = read("@attribute 'a b' real\n@attribute c string\n@data\n1,'5%, it\\'s'\n2,é\n3,?\n")
    assert (table.feature_names, list(table.labels)) == (("a b",), ["5%, it's", "é", None])


def test_nominal_features_with_numbers_for_values_are_pointed_out(read):
    table = read("@attribute a {1,2}\n@attribute class {x,y}\n@data\n1,x\n2,y\n")
    assert "nominal attributes a count as numbers" in table.notes[1]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "@relation r\n@attribute größe real\n@attribute c {é,b}\n@data\n −1.5E0 , é \n\n+.5,b,\n",
        "# größe\né\t1:−1.5E0 \n\nb  1:+.5 # two\n",
    ],
    ids=["arff", "libsvm"],
)
def test_windows_forms_of_arff_and_libsvm(read, text, encoding):
    spelled = text.replace("−", "-") if encoding == "cp1252" else text
    table = read(spelled.replace("\n", "\r\n").encode(encoding))
    assert (table.features.tolist(), list(table.labels)) == ([[-1.5], [0.5]], ["é", "b"])


def test_libsvm_labels_may_be_text_or_absent(read):
    table = read("cat 1:1 2:3\n2:4\ndog\n")
    assert list(table.labels) == ["cat", None, "dog"]
    assert table.features.tolist() == [[1, 3], [0, 4], [0, 0]]


FAULTY = [
    (ARFF + "1,2,3,4,1\n", "line 9 has 5 cells, but the header declares 4"),
    (ARFF + "1,?,3,1\n1,2,3,2\n", r"row 1 \(line 9\), column 'b' is missing"),
    (ARFF + "{7 1}\n", "line 9 is not a sparse row"),
    (ARFF, "no data rows"),
    (ARFF.replace("@DATA", ""), "no @data line"),
    ("1 1:2\n1 1:3\n2 2:1 1:5\n1 1:2\n", "line 3 is not LIBSVM's"),
    ("1 1:2\n2 2000000000:1\n", "the limit is 4.0 GiB"),
    (npz(X=X, y=Y.astype(object)), "'y' holds Python objects"),
    (npz(X=X, y=np.eye(2)[Y - 1]), r"y \(4×2\) are not a vector"),
    (npz(X=np.zeros((4, 2, 2)), y=Y), "not a matrix"),
    (npz(X=X * 1j, y=Y), "holds text such as '1.5j'"),
    (npz(train=X, test=X), "--sheet"),
    (npz(X=X, p=Y, q=Y), "p, q could each be the labels"),
    (xlsx(one=CELLS, two=CELLS), r"several sheets hold tables \(one, two\).*--sheet"),
    (xlsx(data=[*CELLS, [1, None, 3, 1]]), r"row 5 \(sheet row 6\), column 'b' is empty"),
    (xlsx(data=[]), "no rows"),
    (rezipped(xlsx(data=CELLS), {b'r="D5"': b'r="XFD1048576"'}), "workbook is too large"),
    (b"\xd0\xcf\x11\xe0" + "EncryptedPackage".encode("utf-16-le"), "with a password"),
    (zipped({"a.csv": "1,a", "b.csv": "2,b"}), "zip archive of other files"),
    (tarfile.TarInfo("a.csv").tobuf() + b"1,a", "a tar archive"),
    (gzip.compress(tarfile.TarInfo("a.csv").tobuf(tarfile.GNU_FORMAT)), "archive; unpack it"),
    (b"MATLAB 7.3 MAT-file" + bytes(200), "save the file with -v7"),
]


@pytest.mark.parametrize(("content", "message"), FAULTY, ids=[message for _, message in FAULTY])
def test_a_fault_is_named(read, content, message):
    with pytest.raises(ValueError, match=message):
        read(content)


def test_a_declared_class_is_a_class_whatever_it_spells(read):
    table = read("@attribute a real\n@attribute c {none,1,NA}\n@data\n1,none\n2,1\n3,NA\n4,?\n")
    assert list(table.labels) == ["none", "1", "NA", None]


def test_arff_rows_may_mix_quotation_marks(read):
    table = read("@attribute a real\n@attribute class string\n@data\n'1',\"x, y\"\n2 'x, y'\n")
    assert list(table.labels) == ["x, y", "x, y"]


TALL = np.tile(np.column_stack([X + 0.5, Y]), (2, 1))
NAMES = np.array(["a", "b", "c", "kind"])


@pytest.mark.parametrize(
    "content",
    [
        mat(data=TALL, colheaders=NAMES.astype(object)),
        mat(s={"data": TALL, "textdata": NAMES.astype(object), "colheaders": NAMES.astype(object)}),
        mat(M=TALL, names=NAMES),
        npz(arr_0=TALL, arr_1=NAMES),
        npz(X=TALL, columns=NAMES.astype("S"), ids=list("stuvwxyz")),
        npz(X=TALL[:, :3], kind=TALL[:, 3], header=NAMES[:3]),
        npz(X=TALL[:, :3].T, kind=TALL[:, 3], header=NAMES[:3]),
    ],
    ids=range(7),
)
def test_an_array_of_names_names_the_columns(read, content):
    table = read(content)
    assert (table.feature_names, table.classes) == (("a", "b", "c"), ("1", "2"))
    np.testing.assert_array_equal(table.features, TALL[:, :3])


def test_a_number_for_each_column_is_no_ground_to_transpose(read):
    table = read(npz(X=TALL, means=TALL.mean(axis=0)))
    assert (table.features.shape, table.classes) == ((8, 3), ("1", "2"))


def test_a_guess_among_arrays_draws_a_warning(read):
    with pytest.warns(UserWarning, match="took y as the labels, but target could be.*--label"):
        read(npz(X=X, y=Y, target=Y + 1))


@pytest.mark.parametrize(
    "nested",
    [
        pa.array([[("k", 1)]] * 4, pa.map_(pa.string(), pa.int8())),
        pa.array([{"k": 1}] * 4),
        pa.array([[1], [1, 2], [], None]),
    ],
    ids=["map", "struct", "uneven"],
)
def test_a_nested_parquet_column_is_named_and_can_be_dropped(read, nested):
    content = saved(lambda s: pa.parquet.write_table(pa.table({"tags": nested, **FRAME}), s))
    with pytest.raises(ValueError, match=r"column 'tags' holds text.*--drop tags"):
        read(content, label="kind")
    np.testing.assert_array_equal(read(content, drop=["tags"]).features, X)


def test_a_merged_cell_in_ods_draws_a_warning(read):
    frame = FRAME.sort_values("kind").set_index(["kind", "a"])
    with pytest.warns(UserWarning, match="a merged cell counts in its first row only"):
        read(saved(lambda stream: frame.to_excel(stream, engine="odf")), label="kind")


def test_a_sheet_or_an_array_can_be_chosen(read):
    assert len(read(xlsx(one=CELLS, two=CELLS[:4]), sheet="Two").features) == 3
    table = read(npz(train=X, test=2 * X, p=Y, q=Y + 1), sheet="test", label="q")
    assert (table.features[0, 0], table.classes) == (3, ("2", "3"))


@pytest.mark.parametrize(
    "name", [f"plain.{e}" for e in ("xlsx", "xls", "ods", "parquet", "npz", "mat")]
)
@pytest.mark.parametrize("share", [0.3, 0.6, 0.95])
def test_a_truncated_file_is_called_damaged(read, name, share):
    with pytest.raises(ValueError, match="damaged or cut short"):
        read(FILES[name][: int(share * len(FILES[name]))], name)


def test_a_changed_byte_in_an_array_is_noticed(read):
    with pytest.raises(ValueError, match="damaged"):
        read(FILES["plain.npz"].replace(np.float64(2.25).tobytes(), np.float64(2.5).tobytes()))


def test_a_huge_declared_array_is_refused_before_it_is_allocated(tmp_path):
    header = {"descr": "<f8", "fortran_order": False, "shape": (10**6, 10**6)}
    with zipfile.ZipFile(tmp_path / "a.npz", "w") as archive, archive.open("X.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, header)
    with pytest.raises(ValueError, match=r"the limit is 4\.0 GiB"):
        parse_npz((tmp_path / "a.npz").read_bytes())


@pytest.mark.parametrize(
    ("limit", "content"),
    [
        ("MAX_FILE_BYTES", LIBSVM * 2),
        ("MAX_FILE_BYTES", gzip.compress(b"1,a\n" * 99)),
        *[("MAX_ARRAY_BYTES", FILES[f"plain.{e}"]) for e in ("npz", "mat", "parquet", "xlsx")],
        *[("MAX_TEXT_CELLS", c) for c in ("1,a\n" * 30, "1 a\n" * 30, xlsx(data=CELLS * 3))],
    ],
    ids=range(9),
)
def test_the_limits_hold(read, monkeypatch, limit, content):
    monkeypatch.setattr(limits, limit, 50)
    with pytest.raises(ValueError, match="limit"):
        read(content)


@pytest.mark.parametrize(
    ("pack", "line"),
    [
        (bytes, b"1,2,a\n"),
        (gzip.compress, b"1 2 a\r"),
        (lambda text: zipped({"a.csv": text}), "1\t2\ta\n".encode("utf-16-le")),
    ],
)
@pytest.mark.parametrize(("limit", "value"), [("MAX_FILE_BYTES", 5e6), ("MAX_TEXT_CELLS", 2.9e6)])
def test_a_file_past_a_limit_is_never_held(tmp_path, monkeypatch, pack, line, limit, value):
    (tmp_path / "a").write_bytes(pack(line * 10**6))
    monkeypatch.setattr(limits, limit, value)
    monkeypatch.setattr(source, "_CHUNK_BYTES", 2**18)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="limit"):
            read_table(tmp_path / "a")
        assert tracemalloc.get_traced_memory()[1] < 3e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("row", ["1,5;2,5;a, b\n", "  1   2   a\n", "1,2,a b c\n"])
def test_only_the_separator_counts_toward_the_limit(read, monkeypatch, row):
    monkeypatch.setattr(limits, "MAX_TEXT_CELLS", 60)
    assert read(row * 20, label="3").features.shape == (20, 2)


def test_a_compressed_pipe_is_read():
    out, into = os.pipe()
    with open(out, "rb"), open(into, "wb") as stream:
        stream.write(FILES["packed.gz"])
        stream.close()
        np.testing.assert_array_equal(read_table(f"/dev/fd/{out}").features, X)


SQUARE = np.arange(9.0).reshape(3, 3)
MATRICES = {
    "a.npy": saved(lambda stream: np.save(stream, SQUARE)),
    "a.npz": npz(A=SQUARE, other=X),
    "a.mat": mat(Q=SQUARE, steps=12),
    "a.txt": saved(lambda stream: np.savetxt(stream, SQUARE)),
    "whole.csv": b"0,1,2\n3,4,5\n6,7,8\n",
    "pandas.csv": pd.DataFrame(SQUARE).to_csv().encode(),
    "no-index.csv": pd.DataFrame(SQUARE).to_csv(index=False).encode(),
    "named.csv": pd.DataFrame(SQUARE, list("abc"), list("abc")).to_csv().encode(),
}


@pytest.mark.parametrize("name", MATRICES)
def test_a_matrix_is_read(tmp_path, name):
    (tmp_path / name).write_bytes(MATRICES[name])
    np.testing.assert_array_equal(read_matrix(tmp_path / name), SQUARE)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"1,2\n3,nan\n", "row 2, column 2 is missing or not finite"),
        (npz(P=X, Q=X), r"P \(4×3\), Q \(4×3\); say which"),
        (npz(A=X * 1j), "not a real matrix"),
    ],
    ids=range(3),
)
def test_a_faulty_matrix_is_refused(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(ValueError, match=message):
        read_matrix(tmp_path / "a")


PUBLISHED = Path(os.environ.get("CERTMETRIC_DATA", "absent/data")).parent / "files"


@pytest.mark.skipif(not PUBLISHED.is_dir(), reason="no files/ folder beside CERTMETRIC_DATA")
@pytest.mark.parametrize(
    ("name", "drop", "shape", "n_classes"),
    [
        ("balance-scale.data", [], (625, 4), 3),
        ("breast-cancer-wisconsin.data", ["1,7"], (699, 8), 2),
        ("glass.data", ["1"], (214, 9), 6),
        ("iris-10dobscv-1tra.dat", [], (135, 4), 3),
        ("sonar.arff", [], (208, 60), 2),
        ("wine.data", [], (178, 13), 3),
    ],
)
@pytest.mark.filterwarnings("ignore:took column")
def test_files_as_their_publishers_wrote_them(name, drop, shape, n_classes):
    table = read_table(PUBLISHED / name, drop=drop)
    assert (table.features.shape, len(table.classes)) == (shape, n_classes)
    if drop:
        with pytest.warns(UserWarning, match="column 1 looks like an id"):
            read_table(PUBLISHED / name, missing="drop")


@pytest.mark.filterwarnings("ignore")
def test_a_changed_byte_in_a_mat_file_never_crashes_the_process():
    arrays = {"X": X, "y": Y.astype(str).astype(object)}
    content = saved(lambda stream: scipy.io.savemat(stream, arrays))
    messages = set()
    for at, flip in itertools.product(range(128, 480), (0x08, 0x40)):
        try:
            parse_mat(content[:at] + bytes([content[at] ^ flip]) + content[at + 1 :])
        except ValueError as error:
            messages.add(str(error))
    assert any("type or size is wrong" in message for message in messages)


@pytest.mark.parametrize("category", [DeprecationWarning, FutureWarning])
def test_a_parsers_deprecation_is_not_called_damage(category):
    with pytest.raises(category), source.damage_reported("workbook"):
        raise category("this default will change")
