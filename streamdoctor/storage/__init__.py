"""Files: recordings, saved results, other tools' formats, and keeping credentials out."""
