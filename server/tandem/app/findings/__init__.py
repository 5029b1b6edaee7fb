"""Faults on lines of code: how they are found, kept, followed and fixed."""
