"""Turn a user's mistake into one line and exit code 2, and a warning into one line."""

import _thread
import codecs
import io
import os
import re
import sys
import threading
import unicodedata
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import typer

MISTAKE = 2
INTERRUPTED = 130
_EXTRAS = {"dask": "dask", "distributed": "dask", "hypothesis": "testing"}
_SPELLINGS = str.maketrans(
    {"−": "-", "≤": "<=", "≥": ">=", "⪯": "<=", "⪰": ">=", "‖": "||", "⟨": "<", "⟩": ">", "×": "x"}
    | {"√": "sqrt", "Σ": "sum", "ᵀ": "^T", "λ": "lambda", "β": "beta", "φ": "phi", "±": "+-"}
)


def printable(line: str) -> str:
    """Escape control characters, which a file's text could use to drive the terminal."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)


def tell(message: str) -> None:
    """Print one plain line on standard error."""
    line = " ".join(part.strip() for part in message.splitlines())
    print(printable(line), file=sys.stderr)


def complain(message: str) -> None:
    tell(f"error: {message}")


def run_guarded(command: Callable[[], int | None]) -> int:
    """Run ``command`` and return an exit code. With CERTMETRIC_DEBUG set, errors propagate."""
    codecs.register_error("certmetric", _spell)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="certmetric")
    with warnings.catch_warnings():
        _show_warnings_plainly()
        try:
            with _repeating_lost_interrupts():
                return command() or 0
        except (KeyboardInterrupt, typer.Abort):
            return INTERRUPTED
        except Exception as error:
            message = _describe(error)
            if message is None or os.environ.get("CERTMETRIC_DEBUG"):
                raise
            complain(message)
            return MISTAKE


def _spell(error: UnicodeError) -> tuple[str, int]:
    """Write in ASCII the symbols that a stream's encoding lacks, and escape other such text."""
    assert isinstance(error, UnicodeEncodeError)
    lacking = error.object[error.start : error.end].translate(_SPELLINGS)
    plain = unicodedata.normalize("NFKC", lacking)
    return plain.encode("ascii", "backslashreplace").decode(), error.end


@contextmanager
def _repeating_lost_interrupts() -> Iterator[None]:
    """Python drops a Ctrl-C that lands in a finaliser or in a C callback, such as Numba's."""
    report = sys.unraisablehook
    timers: list[threading.Timer] = []

    def repeat(lost: "sys.UnraisableHookArgs") -> None:
        if issubclass(lost.exc_type, KeyboardInterrupt):
            # Without a delay, it would be dropped again in this very hook.
            timers.append(threading.Timer(0.02, _thread.interrupt_main))
            timers[-1].start()
        else:
            report(lost)

    sys.unraisablehook = repeat
    try:
        yield
    finally:
        sys.unraisablehook = report
        for timer in timers:
            timer.cancel()


def _show_warnings_plainly() -> None:
    shown: set[str] = set()

    def show(message: Warning | str, *_where: object, **_more: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            # By name, since importing scikit-learn would slow every command's start.
            is_short = type(message).__name__ == "ConvergenceWarning"
            tell(f"warning: {_with_flags(str(message)) if is_short else message}")

    warnings.showwarning = show
    warnings.simplefilter("always", UserWarning)


def _with_flags(advice: str) -> str:
    """Name the options in place of the solvers' arguments. No option gives a warm start."""
    advice = re.sub(r", or [^,.]* with warm_start", "", advice)
    return re.sub(
        r'\b(max_iter|time_limit|n_components|tol|solver(?==))\b(?:="?([\w.+-]*\w)"?)?',
        lambda found: f"--{found[1].replace('_', '-')} {found[2] or ''}".rstrip(),
        advice,
    )


def _describe(error: Exception) -> str | None:
    """Word ``error`` for the user, or return None if it is a fault of the program."""
    # Typer's usage errors have no public base class that is the same in all its releases.
    if hasattr(error, "format_message"):
        context = getattr(error, "ctx", None)
        hint = f" See '{context.command_path} --help'." if context else ""
        return f"{error.format_message()}{hint}"
    if isinstance(error, ImportError):
        return _describe_missing_extra(error)
    if isinstance(error, MemoryError):
        return f"out of memory. {error}".strip()
    if isinstance(error, OSError) and error.filename and error.strerror:
        return f"{error.filename}: {error.strerror.lower()}"
    return str(error) if isinstance(error, ValueError | OSError) else None


def _describe_missing_extra(error: ImportError) -> str:
    extra = _EXTRAS.get((error.name or "").partition(".")[0])
    if extra is None:
        return str(error)
    return f"this needs the '{extra}' extra: pip install 'certmetric[{extra}]'"
