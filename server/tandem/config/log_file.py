# moved
from tandem.config.paths import log_to_file as log_to_file
