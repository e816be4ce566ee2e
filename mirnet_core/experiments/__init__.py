"""Ablations and the papers' tables: plans, budgets, the runner, comparing and adopting."""
