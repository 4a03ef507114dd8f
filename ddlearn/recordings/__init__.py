"""Long recordings: decoding them to cells, their index in a store, and their marked events."""
