# moved
from tandem.customizations.files import Finding as Finding
from tandem.customizations.files import short_name as short_name
