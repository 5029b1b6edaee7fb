# moved
from tandem.sandbox.command import Access as Access
from tandem.sandbox.command import Command as Command
