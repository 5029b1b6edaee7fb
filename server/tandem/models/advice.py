# moved
from tandem.models.failure_causes import login_needed as login_needed
from tandem.models.failure_causes import with_advice as with_advice
