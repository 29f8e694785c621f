"""A file per benchmark: its data, its prompt and its formula."""
