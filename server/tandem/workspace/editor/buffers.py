# moved
from tandem.workspace.buffers import Buffer as Buffer
from tandem.workspace.buffers import Buffers as Buffers
from tandem.workspace.buffers import SavedFile as SavedFile
