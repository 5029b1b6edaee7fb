# moved
from tandem.workspace.apply.via_editor import landed as landed
from tandem.workspace.apply.via_editor import mostly_shows as mostly_shows
from tandem.workspace.apply.via_editor import only_formatted as only_formatted
from tandem.workspace.apply.via_editor import untouched as untouched
