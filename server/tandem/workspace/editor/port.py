# moved
from tandem.workspace.apply.plan import CreateFile as CreateFile
from tandem.workspace.apply.plan import DeleteFile as DeleteFile
from tandem.workspace.apply.plan import EditFile as EditFile
from tandem.workspace.apply.plan import Editor as Editor
from tandem.workspace.apply.plan import Operation as Operation
from tandem.workspace.apply.plan import RenameFile as RenameFile
