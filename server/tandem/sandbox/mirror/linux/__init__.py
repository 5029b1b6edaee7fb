"""Confining a command on Linux without namespaces.

These modules run in the supervisor, before every command, so they import as little as they can.
"""
