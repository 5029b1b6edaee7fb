# moved
from tandem.models.catalog import ListedModel as ListedModel
from tandem.models.catalog import listed_for as listed_for
from tandem.models.catalog import reachable_models as reachable_models
