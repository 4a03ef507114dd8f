"""Splits, scores, plots and the report."""
