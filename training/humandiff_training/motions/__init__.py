"""Captioned motion capture, retargeted to the reference skeleton and worded for training."""
