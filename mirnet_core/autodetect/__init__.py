"""The guesses behind a drafted layout and schema. No stage imports this package."""
