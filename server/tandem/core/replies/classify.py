# moved
from tandem.core.reply import FILTERED as FILTERED
from tandem.core.reply import MOST_ALLOWANCE as MOST_ALLOWANCE
from tandem.core.reply import NUDGES as NUDGES
from tandem.core.reply import Act as Act
from tandem.core.reply import Again as Again
from tandem.core.reply import Answer as Answer
from tandem.core.reply import CutOff as CutOff
from tandem.core.reply import ReplyClassifier as ReplyClassifier
