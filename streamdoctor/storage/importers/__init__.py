"""Other tools' files as traces. Each importer has `recognises(head)` and `load(source)`."""
