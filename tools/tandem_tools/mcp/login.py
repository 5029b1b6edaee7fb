# moved
from tandem_tools.mcp.transports import log_in as log_in
