# moved
from tandem.sandbox.environment import settings_for_commands as settings_for_commands
from tandem.sandbox.environment import user_configs as user_configs
from tandem.sandbox.environment import without_credential_lines as without_credential_lines
from tandem.sandbox.environment import without_credentials as without_credentials
