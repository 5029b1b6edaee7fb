# moved
from tandem.journal.messages import answer_sources as answer_sources
from tandem.journal.messages import history as history
from tandem.journal.messages import users_words as users_words
