"""Files and arrays to frames and labels."""

from ddlearn.sources.discover import list_source, open_entry
from ddlearn.sources.entry import Clip, Entry, Listing
from ddlearn.sources.preparation import Preparation

__all__ = ["Clip", "Entry", "Listing", "Preparation", "list_source", "open_entry"]
