"""Tongue segmenters behind one interface."""
