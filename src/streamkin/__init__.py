"""Find which live streams behave alike, and which one has left its peers."""

import lazy_loader

# The names are in __init__.pyi. The engine takes half a second to import, which `--help` should not wait for.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
