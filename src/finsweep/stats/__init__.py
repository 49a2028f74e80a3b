"""Tests and intervals on arrays of scores. docs/statistics.md gives the methods and their calibration."""
