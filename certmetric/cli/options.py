"""How an option is declared, and the options that several commands share."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer


def option(text: str, metavar: str | None = None, *names: str, **settings: Any) -> Any:
    """Declare an option by its help text, and the word that stands for its value there."""
    return typer.Option(*names, help=text, metavar=metavar, **settings)


def switch(name: str, text: str) -> Any:
    """Declare an option that takes no value, and has no --no-NAME."""
    return typer.Option(name, help=text)


def flag(name: str) -> str:
    """Spell a Python argument as an option."""
    return "--" + name.replace("_", "-")


def given(group: object) -> dict[str, Any]:
    """Return those options of a group that are not None."""
    return {name: value for name, value in vars(group).items() if value is not None}


def scale_argument(scale: str) -> str | None:
    """Return the value of `scale` in Python."""
    return None if scale == "none" else scale


Scale = Literal["minmax", "standard", "global", "none"]
Force = Annotated[bool, switch("--force", "Replace a file of any kind.")]
Json = Annotated[bool, switch("--json", "Print everything, as JSON.")]
CsvOut = Annotated[Path | None, option("The CSV file to write, not standard output.", "FILE")]
ModelOut = Annotated[Path, option("The model file to write (.npz).", "FILE")]
Target = Annotated[str | None, option("A column of numbers to predict: regression.", "COLUMN")]

_option = partial(option, rich_help_panel="The method's parameters")


@dataclass(frozen=True)
class MethodOptions:
    """Each field has the name of the Python argument. None leaves the method's own default."""

    reg: Annotated[float | None, _option("The regulariser's weight.")] = None
    margin: Annotated[float | None, _option("The pair hinges' margin b.")] = None
    triplet_weight: Annotated[float | None, _option("The triplets' weight.")] = None
    unlabeled_weight: Annotated[float | None, _option("The unlabelled pairs' weight.")] = None
    negative_margin: Annotated[float | None, _option("S-CDML's margin, as a share of maxdist.")] = (
        None
    )
    bases: Annotated[int | None, _option("The number of CDML's or SCML's bases.")] = None
    cone: Annotated[str | None, _option("CDML's cone: free, simplex or psd.")] = None
    n_neighbors: Annotated[int | None, _option("The number of neighbours.")] = None
    push_weight: Annotated[float | None, _option("LMNN's weight on impostors.")] = None
    loss_weight: Annotated[float | None, _option("RDML's or SDML's weight on the loss.")] = None
    max_trace: Annotated[float | None, _option("RDML's bound on the trace.")] = None
    slack_weight: Annotated[float | None, _option("ITML's weight on slack.")] = None
    n_pairs: Annotated[int | None, _option("The number of pairs to draw of each kind.")] = None
    ridge: Annotated[float | None, _option("The ridge, as a share of the mean spread.")] = None
    chunk_size: Annotated[int | None, _option("The size of RCA's chunklets.")] = None
    similar_weight: Annotated[float | None, _option("SSmetric's weight on similar pairs.")] = None
    dissimilar_weight: Annotated[float | None, _option("And on dissimilar pairs.")] = None
    balance: Annotated[float | None, _option("SDML's weight on the pairs, below 1.")] = None
    diagonal: Annotated[bool | None, _option("Whether MMC only weighs the features.")] = None
    n_impostors: Annotated[int | None, _option("SCML's number of rows of other classes.")] = None
    embedding: Annotated[str | None, _option("LFDA's: weighted, plain or orthonormalized.")] = None
    n_rounds: Annotated[int | None, _option("LocalRLMM's rounds of finding neighbours.")] = None
    shrinkage: Annotated[float | None, _option("The identity's share in MCML's whitening.")] = None
    blend: Annotated[float | None, _option("The identity's share in EmbeddingMetric.")] = None
    class_scale: Annotated[float | None, _option("The length of its class coordinates.")] = None
    n_components: Annotated[int | None, _option("The number of dimensions to keep.")] = None

    def given_for(self, method: str, builder: Callable[..., object]) -> dict[str, Any]:
        """Return the given options as keywords for ``builder``; refuse any that it lacks."""
        accepted = inspect.signature(builder).parameters
        for name in given(self):
            if name not in accepted:
                own = ", ".join(flag(other) for other in vars(self) if other in accepted)
                raise ValueError(f"{method} has no {flag(name)}; it takes {own or 'none'}")
        return given(self)
