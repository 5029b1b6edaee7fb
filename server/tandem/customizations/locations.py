# moved
from tandem.customizations.files import Locations as Locations
