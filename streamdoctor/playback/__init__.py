"""Running traces through the engines or a program: one, many, or again and again."""
