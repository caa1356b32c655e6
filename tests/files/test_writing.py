"""Atomic writes, and CSV that is safe in a spreadsheet."""

import csv
import io
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest

from certmetric._atomic import atomic_writer, write_text
from certmetric.files.csv_output import csv_text, write_csv

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes and links")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    def interrupted_write():
        with atomic_writer(tmp_path / "out") as stream:
            stream.write(b"half")
            raise KeyboardInterrupt

    write_text(tmp_path / "out", "old")
    with pytest.raises(KeyboardInterrupt):
        interrupted_write()
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]


def test_the_draft_of_a_killed_writer_is_cleared_by_the_next_and_not_before(tmp_path):
    script = (
        "import sys; from certmetric._atomic import atomic_writer\n"
        "with atomic_writer(sys.argv[1]): print(flush=True); input()"
    )
    out, pipes = tmp_path / "out[1]", {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, out], **pipes) as writer:
        writer.stdout.readline()
        (draft,) = tmp_path.iterdir()
        write_text(out, "first")
        assert draft.exists()
        writer.kill()
    (tmp_path / ".out[1].mine.tmp").touch()
    write_text(out, "second")
    assert {path.name for path in tmp_path.iterdir()} == {"out[1]", ".out[1].mine.tmp"}


@posix_only
def test_writers_of_one_file_do_not_clear_each_others_drafts(tmp_path):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(partial(write_text, tmp_path / "out"), ["whole"] * 200))
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "whole")]


@posix_only
def test_permissions_are_the_usual_ones_or_the_old_files(tmp_path):
    usual, new = tmp_path / "usual", tmp_path / "new"
    usual.touch()
    write_text(new, "1")
    assert new.stat().st_mode == usual.stat().st_mode
    new.chmod(0o600)
    write_text(new, "2")
    assert new.stat().st_mode & 0o777 == 0o600


@posix_only
def test_a_link_is_followed(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "target")
    write_text(tmp_path / "link", "new")
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "target").read_text() == "new"


def test_a_wrong_place_is_named(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent does not exist"):
        write_text(tmp_path / "absent" / "out", "")
    with pytest.raises(IsADirectoryError, match="it is a folder"):
        write_text(tmp_path, "")


@pytest.mark.parametrize("text", ["=1+1", "+a", "-2+3", "@SUM(A1)", "\t=1", "\r=1", " =1"])
def test_text_is_never_a_formula(text):
    written = list(csv.reader(io.StringIO(csv_text([text], [[text]]), newline="")))
    assert written == [[f"'{text}"]] * 2


def test_text_is_not_split_at_a_semicolon():
    assert csv_text(["a"], [["x;=1"]]) == 'a\n"x;=1"\n'


def test_numbers_stay_exact_numbers():
    row = [-0.1, np.float64(1) / 3, np.int64(-2), "-1", None]
    assert csv_text("abcde", [row]) == "a,b,c,d,e\n-0.1,0.3333333333333333,-2,-1,\n"


def test_only_other_text_than_ascii_gets_a_byte_order_mark(tmp_path):
    write_csv(tmp_path / "a", ["e"], [])
    write_csv(tmp_path / "b", ["é"], [])
    assert (tmp_path / "a").read_bytes() == b"e\n"
    assert (tmp_path / "b").read_bytes() == "é\n".encode("utf-8-sig")
