# moved
from tandem.workspace.disk.syscalls import Metadata as Metadata
from tandem.workspace.disk.syscalls import read_metadata as read_metadata
from tandem.workspace.disk.syscalls import write_metadata as write_metadata
