# moved
from tandem.sandbox.layers.staged import SECOND as SECOND
from tandem.sandbox.layers.staged import Mtimes as Mtimes
from tandem.sandbox.layers.staged import is_settled as is_settled
from tandem.sandbox.layers.staged import later_than as later_than
