"""The bundle and prediction."""
