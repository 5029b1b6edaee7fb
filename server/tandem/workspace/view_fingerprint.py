# moved
from tandem.workspace.snapshots import Fingerprint as Fingerprint
from tandem.workspace.snapshots import changed_names as changed_names
from tandem.workspace.snapshots import contents_digest as contents_digest
from tandem.workspace.snapshots import files_on_disk as files_on_disk
from tandem.workspace.snapshots import fingerprint as fingerprint
from tandem.workspace.snapshots import still_matches as still_matches
