"""Reading and writing files, and keeping credentials out of them.

- A *source* is one file, pipe or URL. Its content comes in *blocks*, decompressed and in UTF-8.
- Its *head* is the start of its content, by which its format is told.
- An *importer* turns a source of one format into *traces*, one for each call in it.
- A *recording* is one trace in streamdoctor's own format.
- A *baseline* is saved results, which `diff` compares later ones with.
- A *public* request, URL or header is one that may be stored: its *secrets* are gone.
"""
