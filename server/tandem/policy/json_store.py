# moved
from tandem.policy.stores import LOCK_SECONDS as LOCK_SECONDS
from tandem.policy.stores import VERSION as VERSION
from tandem.policy.stores import StoredError as StoredError
from tandem.policy.stores import StoredList as StoredList
