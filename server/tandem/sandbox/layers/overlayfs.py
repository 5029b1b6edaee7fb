# moved
from tandem.sandbox.fs import find as find
from tandem.sandbox.fs import is_folder as is_folder
from tandem.sandbox.fs import is_opaque as is_opaque
from tandem.sandbox.fs import is_whiteout as is_whiteout
from tandem.sandbox.fs import make_folder as make_folder
from tandem.sandbox.fs import make_transparent as make_transparent
from tandem.sandbox.fs import make_whiteout as make_whiteout
from tandem.sandbox.fs import names_in as names_in
from tandem.sandbox.fs import remove as remove
from tandem.sandbox.fs import share_layer as share_layer
from tandem.sandbox.fs import status as status
