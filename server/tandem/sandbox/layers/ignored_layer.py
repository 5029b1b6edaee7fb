# moved
from tandem.sandbox.layers.ignored import IgnoredLayer as IgnoredLayer
