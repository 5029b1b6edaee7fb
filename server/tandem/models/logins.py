# moved
from tandem.models.providers import LOGINS as LOGINS
from tandem.models.providers import Login as Login
