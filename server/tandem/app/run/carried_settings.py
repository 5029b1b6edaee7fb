# moved
from tandem.app.run.preflight import carried_over as carried_over
from tandem.app.run.preflight import is_stricter as is_stricter
from tandem.app.run.preflight import settings_to_record as settings_to_record
