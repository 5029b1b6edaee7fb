# moved
from tandem.sandbox.layers.writes import FORBIDDEN as FORBIDDEN
from tandem.sandbox.layers.writes import GIT as GIT
from tandem.sandbox.layers.writes import IN_THE_WAY as IN_THE_WAY
from tandem.sandbox.layers.writes import MAX_BYTES as MAX_BYTES
from tandem.sandbox.layers.writes import MAX_FILES as MAX_FILES
from tandem.sandbox.layers.writes import MOVED_AWAY as MOVED_AWAY
from tandem.sandbox.layers.writes import RACED as RACED
from tandem.sandbox.layers.writes import SECRET as SECRET
from tandem.sandbox.layers.writes import TOO_LARGE as TOO_LARGE
from tandem.sandbox.layers.writes import Collector as Collector
from tandem.sandbox.layers.writes import StartState as StartState
from tandem.sandbox.layers.writes import TooManyChanges as TooManyChanges
