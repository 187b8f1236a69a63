"""Turning a request into rigged clips."""
