"""Further ways to train, a module each. training/settings.py registers them."""
