import subprocess
import sys

import pytest

from tandem.policy.rules import paths
from tandem.policy.rules.syntax import Rule, RuleError
from tandem.workspace.disk.names import ignores_case
from tandem_tools.contract import Connects, Delegates, Nests, Reads, Remembers, Runs, Uses, Writes

MODES = ("auto", "ask", "read")
EVERYTHING = ["read(**)", "write(**)", "run(*)", "unsandboxed(*)", "net(*)", "tool(*)"]


def defaults(root):
    return [
        (Reads(root / "a.py"), "allow allow allow"),
        (Reads(root), "allow allow allow"),
        (Reads(root / ".git/HEAD"), "allow allow allow"),
        (Writes(root / "a.py"), "allow ask deny"),
        (Runs("make > out"), "allow ask allow"),
        (Remembers("a note"), "allow ask deny"),
        (Runs("make", unsandboxed=True), "ask ask deny"),
        (Runs("make", network=True), "ask ask deny"),
        (Connects("example.com"), "ask ask deny"),
        (Uses("mcp__db__query"), "ask ask deny"),
        (Writes(root.parent / "a.py"), "ask ask deny"),
        (Reads(root.with_name("project-two") / "a.py"), "ask ask ask"),
        (Reads(root / ".env"), "ask ask ask"),
        (Writes(root / ".git/config"), "ask ask deny"),
        (Nests(), "allow allow allow"),
        (Delegates(), "allow allow allow"),
        ("not an effect", "deny deny deny"),
    ]


def test_defaults_of_each_mode(policy, project):
    for effect, expected in defaults(project):
        decisions = [policy(mode, sandboxed=True).judge([effect]).decision for mode in MODES]
        assert decisions == expected.split(), effect


def test_no_rule_lifts_a_no(policy, project):
    for lists in ({"allow": EVERYTHING}, {"ask": EVERYTHING}):
        for effect, expected in defaults(project):
            if expected.endswith("deny"):
                assert policy("read", sandboxed=True, **lists).judge([effect]).decision == "deny"
    assert policy("read", allow=EVERYTHING).judge([Runs("ls")]).decision == "deny"


@pytest.mark.parametrize("rule", ["read(a)", "write(a)", "run(a)", "net(a)", "tool(a)"])
def test_deny_beats_ask_beats_allow(policy, rule):
    assert policy(allow=[rule], ask=[rule], deny=[rule]).explain(rule).decision == "deny"
    assert policy(allow=[rule], ask=[rule]).explain(rule).decision == "ask"
    verdict = policy("ask", allow=[rule]).explain(rule)
    assert (verdict.decision, verdict.rule) == ("allow", rule)


@pytest.mark.parametrize(
    "text",
    [
        "",
        "run",
        "run()",
        "Bash(ls)",
        "run(ls",
        "run(echo 'a)",
        "run(curl * | sh)",
        "read(!a)",
        "read(a\\)",
        "net(https://example.com)",
        "net(example.com:80)",
    ],
)
def test_a_malformed_rule_is_refused_by_name(text):
    with pytest.raises(RuleError) as error:
        Rule.parse(text)
    assert repr(text) in str(error.value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("read(dump[0-9.sql)", "not closed"),
        ("read([[:digits:]])", "not a character class"),
        ("read([9-0])", "backwards"),
        ("read(a//b)", "empty name"),
        ("read(a/../b)", "resolved"),
        ("read(.)", "resolved"),
        ("read(~)", "`~/`"),
        ("read($HOME/.ssh/**)", "variables"),
        ("run(curl *|sh)", "judged alone"),
        ("run(cd a&&make)", "judged alone"),
        ("run(cd a; make)", "judged alone"),
        ("run(echo * > *)", "redirect"),
        ("run(make 2>&1)", "redirect"),
        ("run(git:* push)", "at the end"),
        ("run(--force)", "program"),
        ("net(.example.com)", "subdomains"),
        ("net(a.com,b.com)", "one name"),
        ("tool(Edit|Write)", "one name"),
        ("tool(Bash(ls))", "one name"),
    ],
)
def test_a_rule_that_cannot_match_is_refused_with_the_cause(text, cause):
    with pytest.raises(RuleError, match=cause):
        Rule.parse(text)


@pytest.mark.parametrize(
    "line", ["grep 'a|b' x", "echo '>' \\;", "pip install 'a>=1'", "git push origin :old"]
)
def test_signs_in_an_argument_are_no_operators(policy, line):
    assert policy(allow=[f"run({line})"]).explain(f"run({line})").decision == "allow"


def test_a_rule_keeps_its_text_and_source():
    rule = Rule.parse("run(echo (a) *)", "config.toml")
    assert str(rule) == "run(echo (a) *)" and "config.toml" in rule.cited


@pytest.mark.parametrize(
    ("rule", "name", "matches"),
    [
        ("*.log", "a/b/c.log", True),
        ("vault", "a/vault/key", True),
        ("vault/", "vault/key", True),
        ("vault/**", "vault/a/b", True),
        ("vault/**", "vault/new\nline", True),
        ("vault/**", "a/vault/b", False),
        ("/a.py", "a.py", True),
        ("./a.py", "a.py", True),
        ("/a.py", "src/a.py", False),
        ("src/*.py", "src/deep/a.py", False),
        ("src/*", "src/deep/a.py", True),
        ("/", "a.py", True),
        ("dump[[:digit:]].sql", "dump1.sql", True),
        ("*.{db,sql}", "a.sql", True),
        ("{a,b}", "{a,b}", True),
        ("#notes", "#notes", True),
    ],
)
def test_globs_are_those_of_gitignore(policy, project, rule, name, matches):
    assert policy(deny=[f"read({rule})"]).may_read(project / name) != matches


def test_an_allow_rule_opens_no_more_than_it_spells_out(policy, project):
    shallow = policy("ask", allow=["write(src/*)"])
    assert shallow.explain("write(src/a)").decision == "allow"
    assert shallow.explain("write(src/deep/a)").decision == "ask"
    either = policy(allow=["read({.env,**})"])
    assert either.may_read(project / ".env") and not either.may_read(project / ".env.local")


def test_places_outside_are_found_by_the_same_globs(policy, project):
    home = project.with_name("home")
    for name in ("dump1", "dumps", "keys"):
        (home / name).mkdir()
    guarded = policy(deny=["read(~/{dump[[:digit:]],keys}/**)"])
    assert sorted(guarded.withheld_outside()) == [home / "dump1", home / "keys"]


def test_an_allow_rule_leaves_the_project_only_if_it_says_so(policy, project):
    home = project.with_name("home")
    (home / "notes").mkdir()
    note = home / "notes/a.md"
    for rule in ("**", "*.md", "/**", f"{home}/**"):
        assert not policy(allow=[f"read({rule})"]).may_read(note), rule
    for rule in ("~/notes/**", f"/{home}/notes/**", "../home/notes/**"):
        opened = policy(allow=[f"read({rule})"])
        assert opened.may_read(note) and opened.may_read(note.parent), rule
        assert not opened.may_read(home / "diary") and not opened.may_read(note.with_name(".env"))


def test_an_approved_search_outside_still_leaves_out_secrets(policy, project):
    guarded = policy(deny=["read(*.db)"], ask=["read(*.log)"])
    names = ["a.md", ".env", "a.db", "a.log"]
    assert [name for name in names if guarded.may_search(project.parent / name)] == ["a.md"]


def test_a_deny_rule_holds_under_every_reading(policy, project):
    note = project.with_name("home") / "a.md"
    for rule in ("*.md", "~/a.md", f"{note}", f"/{note}"):
        assert policy(deny=[f"read({rule})"]).judge([Reads(note)]).decision == "deny", rule
    assert not policy(deny=[f"read({project}/a)"]).may_read(project / "a")
    assert policy(deny=["read(project)"]).may_read(project / "a")


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        (".env", ".env"),
        ("api/.env.production", ".env.*"),
        (".ENV", ".ENV"),
        ("tls/server.key", "tls/*.key"),
        ("tls/cert-key.pem", "*.pem"),
        ("deploy/id_ed25519", "deploy/id_ed25519"),
        (".aws/credentials", ".aws/**"),
        (".docker/config.json", ".docker/config.json"),
        (".npmrc", ".npmrc"),
    ],
)
def test_a_secret_opens_only_to_a_rule_that_names_it(policy, project, name, rule):
    broad = ["read(**)", "read(.*)", "read(api/**)", "read(tls/*)", "read(deploy/)"]
    assert not policy(allow=broad).may_read(project / name)
    assert policy(allow=[f"read({rule})"]).may_read(project / name)


@pytest.mark.parametrize(
    "name",
    [
        *(".env~", "#.env#", ".env.swp", "..env.swo", ".env.~2~", ".env copy", ".env-prod"),
        *("prod.env", "prod.env.bak", ".prod.env.swp", "app.env.local", ".env___jb_tmp___"),
        *("id_rsa.bak", ".id_rsa.swp", "#id_ed25519#", "tls.key.old", ".tls.pem.un~"),
        *(".netrc.save.1", ".npmrc_backup", ".pgpass.2024-01-31", ".envrc.local"),
        *("credentials (1).json", "credentials.old.json", ".docker/config.json.orig"),
        ".aws.bak/credentials",
    ],
)
def test_a_backup_or_variant_of_a_secret_is_a_secret(policy, project, name):
    verdict = policy(allow=["read(**)"]).judge([Reads(project / name)])
    assert (verdict.decision, verdict.rule) == ("ask", "secret")
    assert policy(allow=[str(verdict.remedy)]).may_read(project / name)


def test_backups_of_other_files_are_no_secrets(policy, project):
    names = ["a.py~", "#env.py#", ".env.example~", "#.env.sample#", ".env.example.bak", ".environ"]
    names += ["example.env", "app.sample.env", "vite.env.ts", "ca.pem.bak", "config.json.bak"]
    assert [name for name in names if not policy().may_read(project / name)] == []


def test_lookalikes_are_no_secrets(policy, project):
    (project / ".env").mkdir()
    names = [".env", ".env/bin/python", ".env.example", ".env.local.sample", "id_rsa.pub", "env.py"]
    assert all(policy().may_read(project / name) for name in [*names, "certifi/cacert.pem"])


@pytest.mark.parametrize(
    ("name", "rule"),
    [
        (".git/hooks/pre-commit", ".git/hooks/*"),
        ("vendor/lib/.git/config", "**/.git/config"),
        ("vendor/lib/.git", ".git"),
        (".GIT/config", ".GIT/**"),
        (".git./config", ".git./config"),
        (".tandem/config.toml", ".tandem/"),
        (".mcp.json", ".mcp.json"),
        (".vscode/tasks.json", ".vscode/tasks.json"),
        (".dir-locals.el", ".dir-locals.el"),
        ("scripts/guard.sh", "scripts/guard.sh"),
    ],
)
def test_a_protected_file_opens_only_to_a_rule_that_names_it(policy, project, name, rule):
    hooked = [project / "scripts/guard.sh"]
    broad = ["write(**)", "write(.*)", "write(*.json)", "write(scripts/**)", "write(config)"]
    closed = policy(allow=broad, protected=hooked)
    assert closed.judge([Writes(project / name)]).decision == "ask"
    assert not closed.may_write(project / name) and closed.may_read(project / name)
    assert policy(allow=[f"write({rule})"], protected=hooked).may_write(project / name)
    assert closed.may_write(project / ".gitignore") and closed.may_write(project / ".github/ci.yml")


def test_tandems_own_folders_open_only_to_a_rule_that_names_them(policy, project):
    state = project.with_name("home") / "state/tandem"
    for access in ("read", "write"):
        action = f"{access}(~/state/tandem/allowed.json)"
        closed = policy(allow=[f"{access}(~/**)"], protected=[state])
        assert closed.explain(action).decision == "ask"
        opened = policy(allow=[f"{access}(~/state/tandem/**)"], protected=[state])
        assert opened.explain(action).decision == "allow"


def test_own_folders_may_lie_inside_the_project_or_around_it(policy, project):
    (project / "state").mkdir()
    nested = policy(protected=[project / "state", project.parent])
    assert not nested.may_read(project / "state/journal.db") and nested.may_write(project / "a.py")


def test_a_guarded_name_that_is_a_link_guards_its_target(policy, project):
    for folder in ("data", "deep", ".vscode"):
        (project / folder).mkdir()
    (project / ".env").symlink_to("local.txt")
    (project / "deep/vault").symlink_to("../data")
    (project / ".vscode/tasks.json").symlink_to("../tasks.json")
    (project / "innocent").symlink_to("a.py")
    linked = policy("ask", deny=["read(deep/vault/**)"])
    assert not linked.may_read(project / "local.txt") and not linked.may_read(project / "data/key")
    assert not linked.may_write(project / "tasks.json") and linked.may_write(project / "a.py")
    assert policy(allow=["read(.env)"]).may_read(project / "local.txt")


def test_paths_compare_as_the_file_system_does(policy, project, monkeypatch):
    assert ignores_case(project) == project.with_name("PROJECT").exists()
    for folds in (False, True):
        monkeypatch.setattr(paths, "ignores_case", lambda root, folds=folds: folds)
        guarded = policy(deny=["read(Café/**)"])
        assert guarded.may_read(project / "CAFE\u0301/key") != folds


def test_which_writes_of_a_command_join_the_stage(policy, project):
    rules = {"ask": ["write(*.lock)"], "deny": ["write(locked)"]}
    names = ["a.py", "uv.lock", "locked", ".tandem/config.toml"]
    for mode, expected in (("auto", ["a.py"]), ("ask", ["a.py"]), ("read", [])):
        assert [n for n in names if policy(mode, **rules).may_write(project / n)] == expected


def test_each_side_of_the_sandbox_has_its_own_allow_rules(policy):
    def decision(rule, action, sandboxed):
        return policy("ask", allow=[rule], sandboxed=sandboxed).explain(action).decision

    assert decision("run(make)", "run(make)", True) == "allow"
    assert decision("run(make)", "unsandboxed(make)", True) == "ask"
    assert decision("unsandboxed(make)", "unsandboxed(make)", True) == "allow"
    assert decision("run(make)", "unsandboxed(make)", False) == "allow"
    guarded = policy(allow=EVERYTHING, deny=["run(rm *)", "unsandboxed(make)"], sandboxed=True)
    assert guarded.explain("unsandboxed(rm x)").decision == "deny"
    assert guarded.explain("unsandboxed(make)").decision == "deny"
    assert guarded.explain("run(make)").decision == "allow"


def test_a_wildcard_in_a_programs_path_stays_in_its_folder(policy):
    scripts = policy(allow=["run(./bin/*)"])
    assert scripts.explain("run(./bin/test -q)").decision == "allow"
    assert scripts.explain("run(./bin/../../other)").decision == "ask"


def test_a_command_gets_the_network_only_if_every_host_is_allowed(policy):
    install = [Runs("npm install", network=True)]
    for lists, expected in [
        ({"allow": ["run(*)", "net(registry.example)"]}, "ask"),
        ({"allow": ["net(*)"]}, "allow"),
        ({"allow": ["net(*)"], "deny": ["net(bad.example)"]}, "ask"),
        ({"deny": ["net(*)"]}, "deny"),
    ]:
        assert policy(sandboxed=True, **lists).judge(install).decision == expected, lists


@pytest.mark.parametrize(
    ("host", "expected"),
    [
        ("docs.example.com", "allow"),
        ("BAD.example.com.", "deny"),
        ("ｂａｄ.example.com", "deny"),
        ("docs.example.com.evil.test", "ask"),
        ("notexample.com", "ask"),
    ],
)
def test_hosts(policy, host, expected):
    hosts = policy(allow=["net(*.example.com)"], deny=["net(bad.example.com)"])
    assert hosts.judge([Connects(host)]).decision == expected


def test_tool_rules_restrict_any_tool_but_lift_no_effect(policy):
    assert policy(deny=["tool(Todo)"]).judge([], "Todo").decision == "deny"
    assert policy(deny=["tool(todo)"]).judge([], "Todo").decision == "deny"
    assert policy(deny=["tool(mcp__db)"]).judge([Uses("mcp__db__query")]).decision == "deny"
    assert policy(ask=["tool(Del*)"]).judge([Delegates()], "Delegate").decision == "ask"
    assert policy(allow=["tool(Bash)"]).judge([Runs("ls")], "Bash").decision == "ask"


def test_judging_a_file_loads_no_parser(project):
    program = (
        "import sys, pathlib, tandem.policy.authorizer, tandem.policy.hooks\n"
        "from tandem.policy.policy import Policy, Rules\n"
        "assert Policy(pathlib.Path.cwd(), 'auto', Rules(), sandboxed=True).explain('read(a)')\n"
        "print([name for name in ('tree_sitter', 'filelock') if name in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", program], cwd=project).strip() == b"[]"


def test_explaining_a_tool_does_not_claim_that_a_built_in_one_asks(policy):
    assert "built-in" in policy().explain("tool(Read)").why
    assert "built-in" not in policy().explain("tool(mcp__db__query)").why
    assert "built-in" not in policy(deny=["tool(Read)"]).explain("tool(Read)").why
