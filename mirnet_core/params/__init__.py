"""All settings together, the recipes, and the check for settings without effect."""
