"""Labels, groups and times, from tables and from Python values."""
