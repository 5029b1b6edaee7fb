# moved
from tandem.workspace.disk.write_record import project_lock as project_lock
