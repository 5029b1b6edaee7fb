# moved
from tandem.core.ports import Ending as Ending
from tandem.core.ports import Stop as Stop
