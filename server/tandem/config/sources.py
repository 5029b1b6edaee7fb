# moved
from tandem.config.settings import MOST_BYTES as MOST_BYTES
from tandem.config.settings import SettingsSource as SettingsSource
from tandem.config.settings import content_to_trust as content_to_trust
from tandem.config.settings import from_environment as from_environment
from tandem.config.settings import from_toml as from_toml
from tandem.config.settings import read_file as read_file
