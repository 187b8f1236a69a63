"""Data sets, training and evaluation for humandiff."""
