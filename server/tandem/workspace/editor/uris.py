# moved
from tandem.workspace.buffers import name_in as name_in
from tandem.workspace.buffers import path_of as path_of
from tandem.workspace.buffers import uri_like as uri_like
from tandem.workspace.buffers import uri_of as uri_of
