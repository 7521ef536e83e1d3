"""The base classes, and the numerical methods by which they derive what a family does not state."""
