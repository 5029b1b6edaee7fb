# moved
from tandem.core.calls.toolbox import converted as converted
