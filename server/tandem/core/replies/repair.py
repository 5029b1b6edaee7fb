# moved
from tandem.core.reply import RepairedCall as RepairedCall
from tandem.core.reply import repair_calls as repair_calls
