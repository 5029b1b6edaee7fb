# moved
from tandem.sandbox.layers.secrets import PLACEHOLDER as PLACEHOLDER
from tandem.sandbox.layers.secrets import Masks as Masks
from tandem.sandbox.layers.secrets import SecretFinder as SecretFinder
from tandem.sandbox.layers.secrets import SecretsLayer as SecretsLayer
