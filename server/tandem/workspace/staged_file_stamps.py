# moved
from tandem.workspace.snapshots import SAMPLE as SAMPLE
from tandem.workspace.snapshots import StagedFiles as StagedFiles
