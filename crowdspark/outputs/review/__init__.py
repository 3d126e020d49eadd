"""What the votes say beside the fit: agreement, the crowd's confusion, and the items to review.

Commands that get only a run's folder cannot go back to the votes, so one pass gathers all that they
need, in bounded tables. It shares its closing E-step with the digest of the posteriors.
"""
