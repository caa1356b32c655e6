"""Turns a study's runs into tables, plots and pages."""

import lazy_loader

# The stub lists the exports. They load on first use, so that a table does not wait for Matplotlib.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
