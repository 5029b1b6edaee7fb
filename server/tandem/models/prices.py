# moved
from tandem.models.catalog import cost_of as cost_of
from tandem.models.catalog import rates_at as rates_at
