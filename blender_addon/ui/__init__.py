"""Preferences, operators and panels."""
