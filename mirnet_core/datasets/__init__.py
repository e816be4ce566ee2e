"""Layouts, tables, packs, splits, the audit and the demo set."""
