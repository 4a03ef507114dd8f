"""Finding events in the cells of recordings: marked ones, unusual ones, and similar ones."""
