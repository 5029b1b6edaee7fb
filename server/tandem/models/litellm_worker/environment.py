"""What must be set before litellm is imported, and its device log-ins."""

import os
import ssl
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import getproxies_environment

import truststore

from tandem.errors import Refused

from ..providers import Login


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


def log_in(login: Login) -> None:
    """Call this outside any event loop, or litellm refuses."""
    prepare_for_litellm()
    token_file = login.token_file(os.environ)
    try:
        token_file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # In an empty folder, since litellm would accept the stored token, even a revoked one.
        with TemporaryDirectory(dir=token_file.parent) as folder:
            os.environ[login.folder_variable] = folder
            os.environ[login.file_variable] = token_file.name
            module = import_module(f"litellm.llms.{login.provider}.authenticator")
            module.Authenticator().get_access_token()
            fresh = Path(folder, token_file.name)
            fresh.chmod(0o600)
            fresh.replace(token_file)
    except Exception as error:
        raise Refused(f"The log-in to {login.provider} failed: {error}") from error
