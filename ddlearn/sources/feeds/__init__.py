"""Footage that arrives as it is filmed: from a URL, a growing file, a pipe, or frames in Python."""

from ddlearn.sources.feeds.feed import Feed
from ddlearn.sources.feeds.stretch import FeedStretch

__all__ = ["Feed", "FeedStretch"]
