import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tandem.policy.rules.syntax import Rule
from tandem.policy.stores import SavedRules, StoredError, Trust

CONFIG, GUARD = Path("/project/.tandem/config.toml"), Path("/project/guard")


def test_trust_lapses_when_a_file_changes_appears_or_goes(tmp_path):
    files = {CONFIG: b"hooks = []", GUARD: None}
    assert not Trust(tmp_path).holds(files)
    Trust(tmp_path).grant(files)
    assert Trust(tmp_path).holds(dict(reversed(files.items())))
    for change in ({CONFIG: b"hooks = [] "}, {GUARD: b""}, {CONFIG: None}):
        assert not Trust(tmp_path).holds(files | change)


def test_rules_saved_side_by_side_are_all_kept_once_and_private(tmp_path):
    folder = tmp_path / "state/project"
    rules = [Rule.parse(f"run(make {number})") for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda rule: SavedRules(folder).add([rule]), rules * 2))
    assert sorted(SavedRules(folder).load(), key=str) == rules
    assert not any(path.stat().st_mode & 0o077 for path in tmp_path.rglob("*"))


def test_the_first_format_still_opens_as_an_editor_saves_it(tmp_path):
    text = '{"version": 1,\r\n"allow": ["run(make)"]}'
    (tmp_path / "allowed.json").write_text(text, encoding="utf-8-sig")
    assert SavedRules(tmp_path).load() == (Rule.parse("run(make)"),)


def test_saved_rules_that_match_nothing_still_load_and_none_widens(tmp_path, policy):
    texts = ["write([[:bad:]])", "write(a//b)", "run(ls > x)", "tool(a b)", "write(/{a,b})"]
    (tmp_path / "allowed.json").write_text(json.dumps({"version": 1, "allow": texts}))
    loaded = SavedRules(tmp_path).load()
    assert len(loaded) == len(texts)
    allowing = policy("ask").allowing(loaded)
    assert allowing.explain("write({a,b})").decision == "allow"
    assert allowing.explain("write(a)").decision == "ask"


@pytest.mark.parametrize(
    ("content", "complaint"),
    [
        (b"{", "damaged"),
        (b"[]", "damaged"),
        (b"\xff\xff\xff", "damaged"),
        (b'{"version": 1, "allow": [1], "files": 1}', "damaged"),
        (b'{"version": 2}', "newer"),
    ],
)
def test_a_damaged_or_newer_file_is_named_and_left_alone(tmp_path, content, complaint):
    saved, trust = SavedRules(tmp_path), Trust(tmp_path)
    for name, uses in [
        ("allowed.json", [saved.load, lambda: saved.add([])]),
        ("trust.json", [lambda: trust.holds({}), lambda: trust.grant({})]),
    ]:
        (tmp_path / name).write_bytes(content)
        for use in uses:
            with pytest.raises(StoredError, match=f"{name}.*{complaint}"):
                use()
        assert (tmp_path / name).read_bytes() == content
