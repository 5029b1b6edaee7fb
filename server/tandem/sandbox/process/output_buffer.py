# moved
from tandem.sandbox.processes import Output as Output
from tandem.sandbox.processes import Unread as Unread
