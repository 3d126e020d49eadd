"""Figures about labels, annotators and fits."""
