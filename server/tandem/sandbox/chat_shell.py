# moved
from tandem.sandbox.shell import ChatShell as ChatShell
