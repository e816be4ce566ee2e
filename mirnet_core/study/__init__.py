"""Making, updating and growing a study, with git and DVC."""
