# moved
from tandem.workspace.buffer_bytes import changes_form as changes_form
from tandem.workspace.buffer_bytes import is_saved as is_saved
from tandem.workspace.buffer_bytes import state_of as state_of
from tandem.workspace.buffer_bytes import synced_after as synced_after
