# moved
from tandem.sandbox.layers.secrets import OpenWatch as OpenWatch
from tandem.sandbox.layers.secrets import clear_access_time as clear_access_time
