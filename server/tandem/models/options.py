# moved
from tandem.models.connections import ModelOptions as ModelOptions
