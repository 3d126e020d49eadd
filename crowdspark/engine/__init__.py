"""Where the blocks live, and how a pass over them runs."""
