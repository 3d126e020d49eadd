"""Checkpoints of a long fit, from which a run carries on after its driver dies."""
