# The model for a laptop, where fewer than 1,000 photos have labels.
extends: cpu
