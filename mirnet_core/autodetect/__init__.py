"""The guesses behind a drafted layout and schema. No stage guesses how to read a source."""
