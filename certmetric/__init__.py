"""Distance metric learning whose answers come with proof."""

import lazy_loader

from certmetric import _old_modules  # noqa: F401

__version__ = "0.3.0"

# The stub lists the exports. They load on first use, so this import waits for no Numba or CVXPY.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
