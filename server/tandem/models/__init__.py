"""Calls to models. A format turns a history into a request, and a stream into a reply. A transport
moves them: HTTP in this process, or litellm in a worker. `client` retries and falls back."""
