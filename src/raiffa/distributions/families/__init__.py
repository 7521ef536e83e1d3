"""The named distributions of one number, and the base classes that several of them share."""
