"""Simulated crowds, whose truth is known."""
