"""One short builder for each method."""

from certmetric.problems._methods.itml import itml_parts

__all__ = ["itml_parts"]
