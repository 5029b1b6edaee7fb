# moved
from tandem.app.middleware.files import FolderInstructions as FolderInstructions
