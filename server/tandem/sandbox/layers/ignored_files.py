# moved
from tandem.sandbox.layers.ignored import IgnoredFiles as IgnoredFiles
