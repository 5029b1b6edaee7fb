# moved
from tandem.sandbox.mirror.linux.confine import AT_FDCWD as AT_FDCWD
from tandem.sandbox.mirror.linux.confine import Caller as Caller
from tandem.sandbox.mirror.linux.confine import as_int as as_int
from tandem.sandbox.mirror.linux.confine import can_duplicate as can_duplicate
