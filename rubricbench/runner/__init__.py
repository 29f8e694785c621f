"""Puts the parts together: config, preflight, attempts, judging, outputs."""
