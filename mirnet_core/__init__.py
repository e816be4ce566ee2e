"""Tongue-image analysis for research, not diagnosis."""
