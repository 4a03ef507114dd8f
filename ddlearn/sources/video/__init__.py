"""Video files and feeds."""
