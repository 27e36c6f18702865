"""Scoring results against labels (`scorecard`), and the ways to split data for it (`protocols`)."""
