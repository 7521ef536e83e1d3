"""Formulas and numbered steps, written as text, Markdown or LaTeX."""
