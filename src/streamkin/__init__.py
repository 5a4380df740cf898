"""Find which live streams behave alike, and which one has left its peers."""

from streamkin.errors import InputError

__all__ = ["InputError"]
