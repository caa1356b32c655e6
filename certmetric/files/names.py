"""What a column's name suggests."""

import re

from certmetric.files.cells import clean_text
from certmetric.files.raw import Cell

# A name of an earlier rank wins over one of a later rank.
LABEL_NAMES = (
    frozenset(["label", "labels", "class", "classes", "target", "class label", "class id"]),
    frozenset(["species", "category", "diagnosis", "outcome", "klasse", "classe", "clase"]),
)
_ID_NAME = re.compile(r"(.* )?(id|uid|uuid)|id .*|#|no|nr|row|idx|index|key|serial( n\w*)?")


def simplified(name: Cell) -> str:
    """Reduce a name to lower-case words, so that `Sepal_Width` and `sepalWidth` agree."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", clean_text(name))
    return re.sub(r"[\s_.]+", " ", words).strip().casefold()


def is_label_name(name: Cell) -> bool:
    return any(simplified(name) in rank for rank in LABEL_NAMES)


def is_id_name(name: Cell) -> bool:
    return _ID_NAME.fullmatch(simplified(name)) is not None
