# moved
from tandem.sandbox.layers.writes import Write as Write
from tandem.sandbox.layers.writes import half_moves as half_moves
