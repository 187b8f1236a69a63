"""Training for the `rigged` model."""
