"""Labels that are numbers: their units, what they say about an item, and the `gaussian` model."""
