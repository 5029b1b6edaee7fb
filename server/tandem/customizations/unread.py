# moved
from tandem.customizations.catalog import unread_files as unread_files
