"""A later file that is saved a little differently is read by the schema of the training file."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import certmetric

pytestmark = pytest.mark.filterwarnings("default::UserWarning")

RANDOM = np.random.default_rng(0)
# The label follows from the column `a` alone.
YES = np.arange(60) % 2 == 0
LABELS = np.where(YES, "yes", "no")
NOISE = RANDOM.normal(size=60).round(2)
COLOURS = RANDOM.choice(["red", "green", "blue"], 60)
SCORES = pd.Series(50 * YES + RANDOM.integers(10, 40, 60))
DAYS = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(3 * SCORES, "D"))


def either(yes, no):
    return pd.Series(np.where(YES, np.resize(yes, 60), np.resize(no, 60)))


def with_first(cell, cells):
    return pd.Series([cell, *cells.astype(str)[1:]])


def write(name, a, b=NOISE, **options):
    frame = pd.DataFrame({"a": a, "b": b})
    (frame.assign(label=LABELS) if name == "train" else frame).to_csv(name, index=False, **options)


FIT, PREDICT = "fit train --method tablemetric --out m.npz", "predict m.npz new"
REGIONS, TOWNS = either("east", "west"), either("Łódź", "Gdańsk")
THOUSANDS = either(["1.250", "2.500", "3.400"], ["980", "15", "310"])
COUNTS = either("1.0", ["2.0", "2.0", "2.0", "3+"])
BANDS = either(["18 - 24", "25 - 34", "25 - 34"], ["35 - 44", "45 - 54", "45 - 54"])
ANSWERS = either(["1;2", "1;3", "1;3"], ["2;4", "3;4", "3;4"])
SEMICOLONS, POLISH = {"sep": ";", "b": np.arange(60) % 7}, {"encoding": "cp1250"}
TILDES, WORDS = {"sep": "~"}, {"b": COLOURS}

# The flags of `fit`; the column `a` and how its file is written, in training and later.
PAIRS = {
    "decimal option": ("--decimal comma", THOUSANDS, SEMICOLONS, THOUSANDS, SEMICOLONS),
    "missing option": (
        "--missing-value -999",
        SCORES.mask(YES, -999),
        {},
        SCORES.mask(YES, -999),
        {},
    ),
    "encoding option": ("--encoding cp1250", TOWNS, POLISH, TOWNS, POLISH),
    "encoding option, then UTF-8": ("--encoding cp1250", TOWNS, POLISH, TOWNS, {}),
    "separator option": ("--separator ~", REGIONS, TILDES, REGIONS, TILDES),
    "separator option, then commas": ("--separator ~", REGIONS, TILDES, REGIONS, {}),
    "UTC suffix": ("", *[DAYS.dt.strftime("%F %T UTC"), {}] * 2),
    "letter case": ("", REGIONS, {}, REGIONS.str.title(), {}),
    "subset respelled": ("", COUNTS, {}, either(1, 2), {}),
    "age bands": ("", BANDS, WORDS, BANDS, WORDS),
    "several answers": ("", ANSWERS, WORDS, ANSWERS, WORDS),
    "empty in training": ("", SCORES, {"b": ""}, SCORES, WORDS),
    "per cent, then fractions": ("", SCORES.astype(str) + "%", {}, SCORES / 100, {}),
    "fractions, then per cent": ("", SCORES / 100, {}, SCORES.astype(str) + "%", {}),
    "North America": ("", *[either("NA", ""), {}] * 2),
    "day first, then ISO": ("", DAYS.dt.strftime("%d.%m.%Y"), {}, DAYS, {}),
}


def predicted(printed):
    return list(pd.read_csv(io.StringIO(printed.out))["predicted"])


@pytest.mark.parametrize("name", PAIRS)
def test_a_pair_of_files_gives_the_right_labels_without_a_warning(run, name):
    flags, old, old_form, new, new_form = PAIRS[name]
    write("train", old, **old_form)
    write("new", new, **new_form)
    fitted, said = run(f"{FIT} {flags} --label label"), run(PREDICT)
    assert predicted(said) == list(LABELS)
    assert "warning" not in fitted.err + said.err


def test_us_dates_are_a_workbooks_dates(run):
    write("train", DAYS.dt.strftime("%m/%d/%Y"))
    pd.DataFrame({"a": DAYS, "b": NOISE}).to_excel("new.xlsx", index=False)
    assert "dates          a (m/d/y)" in run(FIT).err
    assert predicted(run(f"{PREDICT}.xlsx")) == list(LABELS)
    shown = run("inspect m.npz").out
    assert "dates          a (m/d/y)\nnumbers        b\n" in shown
    assert json.loads(run("inspect m.npz --json").out)["schema"]["a"]["kind"] == "date"


@pytest.mark.parametrize(("word", "cells"), [("unknown", DAYS), ("90+", SCORES)])
def test_a_word_in_the_first_row_is_a_missing_cell_and_is_named(run, word, cells):
    write("train", with_first(word, cells))
    write("new", cells)
    said = run(FIT).err
    assert "read 60 rows" in said
    assert f"warning: row 1 (line 2), column 'a': {word!r} is not a" in said
    assert predicted(run(PREDICT))[1:] == list(LABELS[1:])
    assert word not in str(certmetric.load("m.npz").schema_)


@pytest.mark.parametrize("command", ["predict", "transform", "search"])
def test_a_column_of_unseen_categories_stops_every_command(run, command):
    write("train", REGIONS)
    write("new", either("E", "W"))
    run(FIT)
    said = run(f"{command} m.npz new", code=2).err
    assert "column 'a': 60 of 60 cells are unseen categories, such as 'E', 'W'" in said
    assert "training had 'east', 'west'" in said
    assert "--on-drift warn" in said
    assert "warning: column 'a'" in run(f"{command} m.npz new --on-drift warn").err


@pytest.mark.parametrize("method", ["tablemetric", "rca"])
@pytest.mark.parametrize("n_rows", [1, 60])
@pytest.mark.parametrize(("old", "new"), [("%", ""), ("", "%"), ("€", "$")])
def test_another_unit_is_refused_even_in_one_row(run, old, new, n_rows, method):
    write("train", SCORES.astype(str) + old)
    write("new", SCORES[:n_rows].astype(str) + new, NOISE[:n_rows])
    run(f"{FIT} --method {method}")
    assert f"column 'a' had {old or 'no unit'} in training" in run(PREDICT, code=2).err


def test_a_large_share_in_per_cent_is_no_change_of_unit(run):
    write("train", SCORES.astype(str) + "%")
    write("new", ["400%"], 0)
    run(FIT)
    assert predicted(run(PREDICT)) == ["yes"]


def test_a_linear_model_remembers_its_options_and_its_ranges(run):
    write("train", THOUSANDS, **SEMICOLONS)
    write("new", THOUSANDS, **SEMICOLONS)
    run("fit train --method rca --out m.npz --decimal comma --missing-value 6 --missing mean")
    assert "'b' is missing" in run(PREDICT, code=2).err
    assert predicted(run(f"{PREDICT} --missing mean --k 1")) == list(LABELS)
    write("new", 1000 * SCORES, 3)
    assert "far outside the training range of 15 to 3400" in run(PREDICT, code=2).err


def test_a_summary_sheet_is_not_taken_for_the_data(run):
    with pd.ExcelWriter("train.xlsx") as book:
        pd.DataFrame({"a": REGIONS, "b": COLOURS, "label": LABELS}).to_excel(book, sheet_name="d")
        pd.DataFrame({"n": [30, 30], "share": 0.5}).to_excel(book, sheet_name="summary")
    fit = FIT.replace("train", "train.xlsx")
    assert "--sheet" in run(fit, code=2).err
    run(f"{fit} --sheet d")
    write("new", REGIONS, COLOURS)
    assert predicted(run(PREDICT)) == predicted(run("predict m.npz train.xlsx")) == list(LABELS)


def test_dates_in_either_order_need_the_option_once(run):
    firsts = pd.Series([f"{1 + i % 12:02}/{3 + 6 * yes:02}/2023" for i, yes in enumerate(YES)])
    write("train", firsts)
    assert "column 'a': '01/09/2023' may have the day or the month first; give --date-order" in (
        run(FIT, code=2).err
    )
    run(f"{FIT} --date-order dmy")
    for new in (firsts, pd.to_datetime(firsts, dayfirst=True)):
        write("new", new)
        assert predicted(run(PREDICT)) == list(LABELS)
    write("new", firsts.str.replace("/", "-"))
    assert "--date-order" in run(PREDICT, code=2).err


@pytest.mark.parametrize(
    ("text", "n_rows"),
    [
        ("a,b\neast,1\nwest,\n", 2),
        ("a,b\neast,1\n,\nwest,\n,\n", 4),
        ("a,b\nnorth,\n", 1),
        ("a,b\neast,1\n,\n,\n", 1),
    ],
)
def test_every_row_of_a_file_to_predict_gets_an_answer(run, text, n_rows):
    write("train", REGIONS)
    run(FIT)
    Path("new").write_text(text)
    assert len(predicted(run(PREDICT))) == n_rows


@pytest.mark.parametrize("cells", [BANDS, ANSWERS, DAYS.dt.strftime("%F 10:30")])
def test_a_single_column_is_not_split(run, cells):
    write("train", cells)
    run(f"{FIT} --drop b")
    cells.rename("a").to_csv("new", index=False)
    assert predicted(run(PREDICT)) == list(LABELS)


def test_a_table_of_text_without_a_header_loses_no_row(run):
    write("train", REGIONS, COLOURS, header=False)
    assert "read 60 rows" in run(f"{FIT} --label last").err
    Path("new").write_text("east,red\nwest,blue\n")
    assert predicted(run(PREDICT)) == ["yes", "no"]


FRAME = pd.DataFrame(
    {
        "counter": np.arange(60),
        "code": either(["01", "02", "02"], "2A"),
        "region": either(["NA", None, "EU"], ["EU", "AS", "AS"]),
        "flag": RANDOM.random(60) < 0.5,
        "score": SCORES.mask(RANDOM.random(60) < 0.1),
        "day": DAYS,
        "wait": pd.to_timedelta(SCORES * 40, "min"),
        "clock": (DAYS + pd.to_timedelta(SCORES * 13, "min")).dt.time,
        "stamp": (DAYS + pd.to_timedelta(SCORES, "h")).dt.tz_localize("Asia/Tokyo"),
    }
)


@pytest.mark.parametrize("form", ["csv", "parquet", "xlsx"])
def test_a_frame_and_its_saved_file_give_the_same_model(run, form):
    frame = FRAME.drop(columns="stamp") if form == "xlsx" else FRAME
    labelled = frame.assign(label=LABELS)
    if form == "xlsx":
        # pandas would write the durations as bare numbers.
        from openpyxl import Workbook

        book = Workbook()
        for row in [
            labelled.columns,
            *labelled.astype(object).where(labelled.notna(), None).values,
        ]:
            book.active.append(list(row))
        book.save("train")
    else:
        getattr(labelled, f"to_{form}")("train", index=False)
    run(FIT)
    with pytest.warns(UserWarning, match="'counter' looks like ids"):
        direct = certmetric.TableMetric().fit(frame, LABELS)
    loaded, images = certmetric.load("m.npz"), direct.transform(frame)
    kinds = ["ignored", "text", "text", "boolean", "number", "date", "time", "time", "date"][
        : frame.shape[1]
    ]
    assert [f["kind"] for f in loaded.schema_] == [f["kind"] for f in direct.schema_] == kinds
    np.testing.assert_allclose(loaded.transform(frame), images, atol=1e-9)
    direct.save("m.npz")
    mapped = pd.read_csv(io.StringIO(run("transform m.npz train").out))
    np.testing.assert_allclose(mapped.iloc[:, :-1], images, atol=1e-9)
