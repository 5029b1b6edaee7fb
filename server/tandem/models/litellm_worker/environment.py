"""What must be set before litellm is imported."""

import os
import ssl
from urllib.request import getproxies_environment

import truststore


def prepare_for_litellm() -> None:
    # Without these it loads `.env` files and fetches its price list.
    os.environ["LITELLM_MODE"] = "PRODUCTION"
    os.environ["LITELLM_OFFLINE_MODE"] = "true"
    os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"
    # It trusts only its own certificates. Add the system's: for its client in Rust, as a file.
    if bundle := ssl.get_default_verify_paths().cafile:
        os.environ.setdefault("SSL_CERT_FILE", bundle)
    truststore.inject_into_ssl()
    for host in ("localhost", "127.0.0.1", "::1"):  # such as Ollama, at its usual address
        bypass_proxy(host)


def bypass_proxy(host: str) -> None:
    listed = os.environ.get("no_proxy") or os.environ.get("NO_PROXY") or ""
    # By itself, NO_PROXY would hide the proxy in the settings of macOS or Windows.
    if getproxies_environment() and listed != "*" and host not in listed.split(","):
        os.environ.update(dict.fromkeys(("no_proxy", "NO_PROXY"), f"{listed},{host}".lstrip(",")))
