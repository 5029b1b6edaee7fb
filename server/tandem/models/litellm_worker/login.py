# moved
from tandem.models.litellm_worker.environment import log_in as log_in
