# moved
from tandem.policy.stores import SavedRules as SavedRules
