"""The default model: a diffused look and a diffused motion, joined by skinning."""
