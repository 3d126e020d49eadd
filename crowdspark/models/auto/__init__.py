"""The default model: a procedure that fits, tests its own assumptions, and calibrates."""

from crowdspark.models.auto.procedure import AUTO

__all__ = ["AUTO"]
