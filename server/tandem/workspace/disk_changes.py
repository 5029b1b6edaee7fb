# moved
from tandem.workspace.snapshots import DiskChanges as DiskChanges
