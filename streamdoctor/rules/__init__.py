"""Facts to findings. The docstring of each rule is its manual."""
