"""One module for each benchmark: a docstring, and `run(lab)`, which yields its results."""
