"""The prediction page and the review page."""
