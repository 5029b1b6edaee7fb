"""A pygls server with no features."""

from pygls.lsp.server import LanguageServer

LanguageServer("empty", "0").start_io()
