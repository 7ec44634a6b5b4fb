"""How many one-line mutants of published stream code `check` notices."""
