"""Saving and loading fits, and the text in which their models are written."""
