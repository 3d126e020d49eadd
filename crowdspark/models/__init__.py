"""Models: pure functions over blocks. Nothing here imports Spark, reads a file or prints."""
