"""Training the paper's model. See docs/paper.md."""
