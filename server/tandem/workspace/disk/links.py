# moved
from tandem.workspace.disk.names import diverted as diverted
from tandem.workspace.paths import resolve as resolve
