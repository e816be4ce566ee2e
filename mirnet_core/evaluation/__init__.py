"""Metrics, thresholds, calibration and statistics."""
