"""Recognising credentials, and keeping them from commands, the model, logs and the journal."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from urllib.parse import unquote

from tandem_tools.contract import KEY_MARKER

_PROVIDER_KEY = re.compile(
    r"""
      (.*_)? API_?KEY (_.*)?
    | (ANTHROPIC|AZURE|CLAUDE|CLARIFAI|COHERE|DATABRICKS|FIREWORKS|GEMINI|GIGACHAT|HUGGING_?FACE
       |HF|LITELLM|NLP_CLOUD|OLLAMA|OPENAI|OPENROUTER|REPLICATE|SNOWFLAKE|TOGETHER(AI)?|VERTEX(AI)?
       |WATSONX|WX)
      _(.*_)? (KEY|TOKEN|SECRET|PASSWORD|JWT|PAT|CREDENTIALS)
    | AWS_(ACCESS_KEY_ID|SECRET_ACCESS_KEY|SESSION_TOKEN|BEARER_TOKEN_BEDROCK)
    | TANDEM_(HEADERS|KEY_COMMAND)
    """,
    re.VERBOSE | re.IGNORECASE,
)
_NAMED_LIKE_A_KEY = re.compile(r"KEY|TOKEN|SECRET|PASSWORD")
_CREDENTIAL_HEADER = re.compile(r"auth|key|token|secret|pass|cookie|credential|sign", re.IGNORECASE)
_LABEL = re.compile(r"\D{,19}")
_SHORTEST_KEY = 8

# These are compiled at their first use, which most runs never have.
_PLACEHOLDER = r"""(?x)
      [A-Za-z][a-z]{,13} (?: (?: [-_. ] [A-Za-z][a-z]{,13} )+ | \d{,4} )
    | [A-Z]{1,14} (?: [-_. ] [A-Z]{1,14} )*
    | \d{,15}
"""
_CREDENTIAL_WORD = (
    r"AUTH(ORIZATION)?|COOKIE|CRED(ENTIAL)?S?|JWT|PAT|PW|PWD|SALT|WEBHOOK|(DB|SSH)?PASS(PHRASE)?"
    r"|(ACCESS|API|APP|LICENSE|MASTER|PRIVATE|SECRET)?KEY|\w*(TOKEN|SECRET|PASSWORD|PASSWD)"
)
# As the last word of a name, these say that the variable is about a credential, and holds none.
_ABOUT_A_CREDENTIAL = (
    r"ALGORITHM|BACKEND|CMD|COMMAND|DIR|DISABLED|DOMAIN|ENABLED|ENDPOINT|EXPIRY|FILE|HEADER|HELPER"
    r"|HOST|LENGTH|METHOD|MODE|NAME|PATH|PREFIX|PROVIDER|SOCK|STORE|TTL|TYPE|URI|URL|USER(NAME)?"
)
_NO_CREDENTIAL = r"PWD|GIT_CONFIG_KEY_\d+"
_SETTING = r"(?i)|true|false|yes|no|on|off|none|\d{1,3}"
_URL_PASSWORD = r"://[^/:@\s]*:([^/\s]+)@"
_CREDENTIAL_INSIDE = r"""(?x)
      :// ([\w-]{20,}) @
    | (?i: password | passwd | pwd | secret | token | (?:api|access|account)[_-]?key | \bsig )
      ["']? \s* (?: = | ": ) \s* ["']? ([^\s"'&;,$]{4,})
    | \b (?: Bearer | Basic ) [ ] ([\w.+/=-]{12,})
    | (?<![\w/.-]) ( (?: gh[pousr]_ | github_pat_ | glpat- | sk- | [sr]k_(?:live|test)_ | xox[a-z]-
                  | npm_ | pypi- | hf_ | whsec_ | SG\. | AIza | AKIA | ASIA ) [\w.-]{16,}
                | eyJ[\w-]{8,} \. [\w-]{8,} \. [\w-]* )
    | (?: hooks\.slack\.com/services | /api/webhooks ) / (\S+)
    | PRIVATE[ ]KEY----- ([^-]+)
    | ^ (?=.*[a-z]) (?=.*[A-Z]) (?=.*\d) ([A-Za-z0-9+]{32,}={,2}) $
"""
_CREDENTIAL_SETTING = r"""(?imx)
    (?P<name>
        (?: token | passw(?:or)?d | passphrase | secret | _auth | authident | [\w.] key
          | \b BUNDLE_ (?! BUILD__ | GEM__ | LOCAL__ | MIRROR__ ) \S+ __ \S+? )
        ["']? (?: [ \t]* = [ \t]* | : (?: [ \t]+ [>|][+-]? )? \s+ | [ ]+ (?=["']) ) )
    (?P<value> "[^"\n]*" | '[^'\n]*'
        | (?! \S+ : (?:\s|$) ) [^\s"'\[{<] [^\r\n]*? (?= \r?$ | ,\s | \s}) )
"""
_CREDENTIAL_ELSEWHERE = r"""(?ix)
      ( https?:// ) [^/\s"'<]+ @
    | ( https?:// [^/\s]+ / ) t / [\w-]{16,} /
    | ( < (?: password | passphrase | privateKey ) > ) (?! \$\{ ) [^<]+
    | ( (?: token | authorization ) </name> \s* <value> ) (?! \$\{ ) [^<]+
    | ( password" \s+ value=" ) (?! % ) [^"]+
"""
_NAMED_VALUE = r"""(?mx)
    (?P<name> [\w.-]+ ) ["']? [ \t]* (?: = (?!=*\r?$) | : (?=[ \t"']) ) [ \t]*
    (?: " (?P<double> (?:\\.|[^"\\])* ) " | ' (?P<single> [^']* ) '
      | (?! [\[{] (?:\s|"|$) ) (?P<bare> [^\r\n]*? ) (?= [ \t]+ \# | [ \t]* \r?$ ) )
"""
# As in a key's file, `.pgpass` and `.netrc`.
_UNNAMED_VALUE = r"(?m)^[ \t]*(?![#\[{-])(?:(?:[^\s:]+:){4})?(\S*[^\s:])\r?$|\bpassword[ \t]+(\S+)"
_HARMLESS_VALUE = r"(?i)|true|false|[*^~<>=v]*[\d.]{,3}(\.[\dx]+)*|\$\w+|\$\{\w+(:?-)?\}"


def without_keys(environ: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in environ.items() if not _PROVIDER_KEY.fullmatch(name)}


def key_values(environ: Mapping[str, str]) -> list[str]:
    """The providers' keys, which are removed from all text."""
    keys = {value.strip() for name, value in environ.items() if _PROVIDER_KEY.fullmatch(name)}
    return sorted(filter(is_shaped_like_a_key, keys))


def is_shaped_like_a_key(value: str) -> bool:
    """Local servers take any key. Removing one such as `anything` would damage ordinary text."""
    if len(value) < _SHORTEST_KEY or _is_path(value):
        return False
    return value.startswith("sk-") or not re.fullmatch(_PLACEHOLDER, value)


def _is_path(value: str) -> bool:
    return value.startswith(("~/", "./")) or (os.path.isabs(value) and os.path.exists(value))


def credential_names(environ: Mapping[str, str]) -> set[str]:
    """The variables whose name or value gives a credential away."""
    return {
        name
        for name, value in environ.items()
        if _has_credentials_name(name, value)
        or re.search(_URL_PASSWORD, value)
        or re.search(_CREDENTIAL_INSIDE, value)
    }


def _has_credentials_name(name: str, value: str) -> bool:
    words = re.split(r"[\W_]+", name.upper())
    if re.fullmatch(_NO_CREDENTIAL, name) or _is_path(value):
        return False
    if _PROVIDER_KEY.fullmatch(name) or re.fullmatch(_CREDENTIAL_WORD, words[-1]):
        return True
    return (
        any(re.fullmatch(_CREDENTIAL_WORD, word) for word in words)
        and not re.fullmatch(_ABOUT_A_CREDENTIAL, words[-1])
        and not re.fullmatch(_SETTING, value)
    )


def credentials_in_file(text: str) -> set[tuple[str, str]]:
    """The names and values for `without_credentials_of`, from `.env` or any other format."""
    named = {
        (found["name"], found["double"] or found["single"] or found["bare"] or "")
        for found in re.finditer(_NAMED_VALUE, text)
    }
    secret = {(name, value) for name, value in named if credential_names({name: value})}
    # Where the password is `postgres` and so is the user, removing it would only damage text.
    public = {value for _, value in named - secret} | set(re.findall(r"(\w+)://", text))
    secret = {(name, value) for name, value in secret if value not in public}
    secret |= {(name, re.sub(r'\\([\\"$])', r"\1", v).replace("\\n", "\n")) for name, v in secret}
    rest = re.sub(_NAMED_VALUE, " ", text)
    return secret | {("SECRET", "".join(found)) for found in re.findall(_UNNAMED_VALUE, rest)}


def without_credentials_of(variables: Iterable[tuple[str, str]], text: str) -> str:
    """`text` without the credentials in variables that a command was allowed to use."""
    secrets: list[str] = []
    for name, value in variables:
        secrets += [value.strip()] if _has_credentials_name(name, value) else []
        for found in re.finditer(_CREDENTIAL_INSIDE, value):
            secrets += "".join(found.groups("")).split()
        for password in re.findall(_URL_PASSWORD, value):
            text = text.replace(f":{password}@", f":{KEY_MARKER}@")
            # In `postgres://postgres:postgres@localhost`, the rest of the URL tells it anyway.
            secrets += [password, unquote(password)] if value.count(password) == 1 else []
    return redact(text, (secret for secret in secrets if len(secret) >= _SHORTEST_KEY))


def without_credential_values(settings: str) -> str:
    """A tool's settings, in any of the usual formats, with each credential left empty.

    The names stay, since a file in YAML, TOML or XML can be malformed without them.
    """

    def emptied(found: re.Match[str]) -> str:
        value = found["value"].strip("\"'")
        is_harmless = re.fullmatch(_HARMLESS_VALUE, value) or _is_path(value)
        return found[0] if is_harmless else re.sub(r"[>|][+-]?\s+$", "", found["name"]) + '""'

    settings = re.sub(_CREDENTIAL_SETTING, emptied, settings)
    return re.sub(_CREDENTIAL_ELSEWHERE, r"\1\2\3\4\5", settings)


def values_like_keys(environ: Mapping[str, str]) -> list[str]:
    """Wider than `key_values`, for providers' errors: litellm reads many more variables."""
    values = (value.strip() for name, value in environ.items() if _NAMED_LIKE_A_KEY.search(name))
    return [value for value in values if len(value) >= _SHORTEST_KEY]


def header_secrets(headers: Mapping[str, str]) -> list[str]:
    """The header values to treat as keys.

    A plain label, such as the name of a team or a project, is not one: it may well be a part of
    file names too, and removing it from those would damage the journal.
    """
    found: list[str] = []
    for name, value in headers.items():
        if _CREDENTIAL_HEADER.search(name):
            found += value.split()[1:] or value.split()  # without a scheme such as Bearer
        elif not _LABEL.fullmatch(value):
            found.append(value.strip())
    return list(filter(is_shaped_like_a_key, found))


def redact(text: str, keys: Iterable[str]) -> str:
    """`text` without `keys`, whether they stand in it plainly or escaped as in JSON."""
    spellings = {form for key in keys if key for form in (key, json.dumps(key)[1:-1])}
    for spelling in sorted(spellings, key=len, reverse=True):  # one key may contain another
        text = text.replace(spelling, KEY_MARKER)
    return text
