# moved
from tandem.sandbox.outcome import SWITCHED_BRANCH as SWITCHED_BRANCH
from tandem.sandbox.outcome import advice as advice
from tandem.sandbox.outcome import dropped_notes as dropped_notes
from tandem.sandbox.outcome import ignored_note as ignored_note
from tandem.sandbox.outcome import listing as listing
from tandem.sandbox.outcome import masked_note as masked_note
