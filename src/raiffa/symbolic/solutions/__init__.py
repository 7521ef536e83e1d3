"""Worked solutions: each module derives one kind of result, and writes out its steps."""
