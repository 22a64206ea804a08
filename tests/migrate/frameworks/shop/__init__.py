"""A Django application that has only migrations."""
