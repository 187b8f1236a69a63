"""Multi-view footage as a source of clips and data sets: the paper's section 3.2. See docs/captures.md."""
