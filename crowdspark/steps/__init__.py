"""The steps that commands share: their context, loading the inputs, and making a run of a fit."""
