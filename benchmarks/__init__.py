"""Measurements of speed and of the quality of results. Run each module from the root of the repository."""
