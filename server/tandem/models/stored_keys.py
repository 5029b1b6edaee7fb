"""Keys in the system's keyring, each under the name of the variable that it stands in for."""

from contextlib import suppress

_SERVICE = "tandem"


class StoredKeys:
    """Its methods block, and may wait for the user to unlock the keyring."""

    def __init__(self) -> None:
        self._known: dict[str, str] = {}

    def get(self, variable: str) -> str | None:
        if variable not in self._known:
            import keyring

            with suppress(Exception):  # there is no keyring, and back ends have errors of their own
                if key := keyring.get_password(_SERVICE, variable):
                    self._known[variable] = key
        return self._known.get(variable)

    def put(self, variable: str, key: str) -> bool:
        """False if there is no keyring to take it. It then lasts as long as this process."""
        import keyring

        self._known[variable] = key
        with suppress(Exception):
            keyring.set_password(_SERVICE, variable, key)
            return keyring.get_password(_SERVICE, variable) == key
        return False

    def forget(self, refused: str) -> None:
        """Another process may have stored a new one."""
        self._known = {name: key for name, key in self._known.items() if key != refused}
