"""Reads a bash command line, without running it, into the commands and redirects that it holds."""
