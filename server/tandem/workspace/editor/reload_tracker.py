# moved
from tandem.workspace.file_layers import ReloadTracker as ReloadTracker
from tandem.workspace.file_layers import WrittenOut as WrittenOut
from tandem.workspace.file_layers import reload_key as reload_key
