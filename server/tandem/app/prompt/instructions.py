# moved
from tandem.app.prompt.system import LEAST_BYTES as LEAST_BYTES
from tandem.app.prompt.system import LISTING_BYTES as LISTING_BYTES
from tandem.app.prompt.system import MOST_BYTES as MOST_BYTES
from tandem.app.prompt.system import MayRead as MayRead
from tandem.app.prompt.system import Warn as Warn
from tandem.app.prompt.system import instruction_bytes as instruction_bytes
from tandem.app.prompt.system import instruction_texts as instruction_texts
from tandem.app.prompt.system import listing as listing
