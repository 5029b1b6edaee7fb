"""What must be set before litellm is imported."""

import os

import truststore


def prepare_for_litellm() -> None:
    # Without these it loads `.env` files and fetches its price list.
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    os.environ["LITELLM_OFFLINE_MODE"] = "true"
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    # Its clients trust only certifi's certificates. This adds the system's, but not for Rust.
    truststore.inject_into_ssl()
    os.environ["LITELLM_RUST"] = "false"
