"""The facts about one call, their file format, and importers of other formats."""
