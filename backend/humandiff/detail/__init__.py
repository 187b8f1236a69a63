"""High detail: a learnt split of each of a figure's Gaussians into finer ones. See docs/detail.md."""
