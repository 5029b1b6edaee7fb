# moved
from tandem.sandbox.layers.staged import Files as Files
from tandem.sandbox.layers.staged import StagedLayer as StagedLayer
