"""From rows of votes to blocks: route by item, survey the names, pack once."""
