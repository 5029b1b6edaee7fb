# moved
from tandem.journal.forks import adopt_run as adopt_run
