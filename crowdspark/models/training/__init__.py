"""Models that learn a predictor from features, together with the annotators and the true labels."""
