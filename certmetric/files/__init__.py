"""Reading users' files, and writing tables that are safe to open."""

import lazy_loader

# The stub lists the exports. They load on first use, so only the formats in use are loaded.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
