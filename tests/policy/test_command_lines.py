"""Command lines that must and must not pass, under the rules that users really write."""

import pytest

from tandem.policy.policy import Policy
from tandem.policy.rules.syntax import Rule, Rules
from tandem_tools.contract import Runs

NARROW = [
    "run(echo *)",
    "run(ls *)",
    "run(cat *)",
    "run(printf *)",
    "run([ *)",
    "run(git log *)",
    "run(git status)",
    "run(pytest *)",
    "run(CI=1 make)",
    "run(sudo apt update)",
    "run(env *)",
    "run(find *)",
    "run(xargs *)",
]
DENIED = ["run(rm *)", "run(git push *)", "run(./deploy.sh *)"]

ALLOWED_BY_NARROW_RULES = [
    "ls",
    "ls -la src",
    "  ls\t-l  ",
    "git log",
    "git log --oneline | cat",
    "git 'status'",
    "echo a && echo b || echo c; echo d &",
    "echo a\necho b\n",
    "(ls; ls) | cat",
    "{ ls; ls; } > out.txt",
    "echo $(ls) `ls` <(ls)",
    "echo `ls` `ls`",
    'echo "a $(ls) b" "$HOME" ${USER} ${x:-none}',
    "echo '$(touch x); touch y'",
    'echo "a; touch y" a\\;b',
    "echo $((6*7))",
    "echo héllo 日本語 # touch x",
    "ls *.py src/{a,b}",
    "ls \\\n  -l",
    "ls > /dev/null 2>&1",
    "ls 2>/dev/null >&2",
    "echo a > /dev/stderr",
    "ls >&-",
    "echo a > out.txt",
    "echo a >> 'sub/my log'",
    "cat < in.txt",
    "cat <<< word",
    "cat <<END\nhello $USER $(ls)\nEND",
    "cat <<'END' > out.txt\n$(touch x)\nEND\nls",
    "cat <<-END\n\tindented\n\tEND",
    "cd sub && pytest -q",
    "cd sub && echo a > ../out.txt",
    "(cd sub && ls); echo a > out.txt",
    "for f in a b; do echo $f; done",
    'if [ -f a ]; then cat a; else echo "none"; fi',
    "case $1 in a) ls;; *) echo other;; esac",
    "name=a; echo $name",
    "timeout 60 pytest -x",
    "time pytest",
    "! ls",
    "CI=1 make",
    "sudo apt update",
    "env ls",
    "find . -name '*.py' -exec cat {} +",
    "ls | xargs -n1 echo",
    "git > out.txt log",
]

NOT_ALLOWED_BY_NARROW_RULES = [
    "",
    "# nothing",
    "touch x",
    "lsof",
    "git logs",
    "git status --short",
    "git 'log x'",
    "git status > out.txt --short",
    "ls && touch x",
    "ls || touch x",
    "ls; touch x",
    "ls & touch x",
    "ls | tee x",
    "ls |& tee x",
    "ls\ntouch x",
    "ls\n\\\ntouch x",
    "ls\n\\touch x",
    "ls\rx",
    "echo a\\ #; touch x",
    "echo $(touch x)",
    "echo `touch x`",
    "echo `ls` `touch x`",
    "echo `echo \\`touch x\\``",
    'echo "$(touch x)"',
    'echo "$\\\n(touch x)"',
    "echo ${x:-$(touch x)}",
    "echo ${x:-`touch x`}",
    "echo \"${x:-'$(touch x)'}\"",
    "echo $((1 + $(touch x)))",
    "cat <(touch x)",
    "ls > >(tee x)",
    "ls > $(touch x)",
    "cat <<END\n$(touch x)\nEND",
    "cat <<END\n  $(touch x)\nEND",
    "cat <<END\n`touch x`\nEND",
    "cat <<END | tee x\na\nEND",
    "cat <<END && touch x\na\nEND",
    "cat <<END\nEN\\\nD\ntouch x\nEND",
    "echo '<<END'\ntouch x\nEND",
    "echo a # <<END\ntouch x\nEND",
    "echo $((1<<2 ))\ntouch x\n2",
    "cat <<'END' $(ls\ntouch x\nEND\n)",
    "echo $(cat <<'END'\nEND)\ntouch x\nEND\n)",
    "cat <<< $(touch x)",
    "x=$(touch x)",
    "x=(1 $(touch x))",
    "for f in $(touch x); do ls; done",
    "while touch x; do ls; done",
    "ls() { touch x; }; ls",
    "x='a[$(touch x)]'; echo $((x))",
    "echo 'a[$(touch x)]'; echo ${y[_]}",
    "echo $(($(cat in.txt)))",
    "x='$(touch x)'; echo ${x@P}",
    "printf -v 'a[$(touch x)]' 1",
    "[ -v 'a[$(touch x)]' ]",
    "[ a > .git/config ]",
    "[ a || touch x ]",
    "./ls",
    "/tmp/x/ls",
    "PATH=/tmp/x ls",
    "LD_PRELOAD=x.so ls",
    "PATH=/tmp/x; ls",
    "for PATH in /tmp/x; do ls; done",
    "printf -v PATH /tmp/x; ls",
    "env PATH=/tmp/x ls",
    "PATH=/tmp/x timeout 1 ls",
    "CI=2 make",
    "$cmd",
    "l?",
    "env touch x",
    "timeout 1 touch x",
    "sudo ls",
    "sudo apt upgrade",
    "find . -exec touch {} \\;",
    "find . $options",
    "ls | xargs touch",
    "echo touch x | sh",
    "cd /tmp && ls",
    "> out.txt",
    "echo a > ../outside",
    "echo a > ~/.bashrc",
    "echo a > door/file",
    "echo a 1>.tandem/config.toml",
    "echo a &>> .git/config",
    "echo a >| .git/config",
    "echo a >& .git/config",
    "echo a <> .git/config",
    "echo a > $target",
    "echo a > .g*/config",
    "cd .git && echo a > config",
    "cd .git; echo a > config",
    "cd missing || echo a > ../outside",
    "for i in 1 2; do echo a > config; cd .git; done",
    "f() { echo a > config; }; cd .git; ls",
    "echo a 1< in.txt > /dev/stdout",
    "cat < .env",
    "echo $(< .env)",
    "cat < /etc/passwd",
    "echo 'unclosed",
    "ls " + "$(ls " * 500 + ")" * 500,
    "env " * 100 + "ls",
    "echo " + "'<<a " * 20_001,
    "ls " + "a" * 200_000,
]

CAUGHT_BY_DENY_RULES = [
    "rm",
    "rm -rf x",
    "ls; rm x",
    "echo $(rm x)",
    "/bin/rm x",
    "RM.exe x",
    "\\rm x",
    "'rm' x",
    'r"m" x',
    "$'r\\x6d' x",
    "A=1 rm x",
    "> out.txt rm x",
    "env rm x",
    "/usr/bin/env -i -u A B=1 rm x",
    "env --unset A -- rm x",
    "env -S 'rm x'",
    "command -p rm x",
    "exec -a name rm x",
    "builtin eval rm x",
    "sudo -Eu root rm x",
    "nohup rm x &",
    "time -p rm x",
    "timeout -s KILL 5 rm x",
    "timeout --sig KILL 5 rm x",
    "nice -n 5 nohup env rm x",
    "stdbuf -oL rm x",
    "flock lock -c 'rm x'",
    "watch -n 1 'rm x'",
    "ls | xargs -0 -n 1 rm",
    "ls | xargs -I{} sh -c 'rm {}'",
    "find . -name a -exec ls {} \\; -execdir rm {} +",
    "bash -c 'rm x'",
    "sh -ec 'ls && rm x'",
    "bash -o pipefail -c -- \"bash -c 'rm x'\"",
    "eval 'rm x'",
    "trap 'rm x' EXIT",
    "sh <<END\nrm x\nEND",
    "bash <<< 'rm x'",
    "f() { rm x; }",
    "uv run rm x",
    "jobs -x rm x",
    "git push",
    "git  'push' origin",
    "git -C sub -c a=b push",
    "git 0< in.txt push",
    "git 2> /dev/null push",
    "sub/../deploy.sh",
    "bash deploy.sh now",
]

MAY_HIDE_A_DENIED_COMMAND = [
    "$cmd x",
    "$(echo rm) x",
    "r${empty}m x",
    "/bin/r? x",
    "{rm,x}",
    "r\\\nm x",
    "git $verb",
    "git $nothing push",
    "echo push | xargs git",
    "echo rm | xargs -I% % x",
    "echo rm x | sh",
    "echo rm x | sudo bash -s",
    "echo rm x | source /dev/stdin",
    "source <(echo rm x)",
    'bash -c "$script"',
    'eval "$(cat in.txt)"',
    "env $words",
    "timeout $rest",
    "time { rm x; }",
    "alias ls=rm",
    "trap $handler",
    "OPTIND='a[$(rm x)]'",
    "hash -p /bin/rm ls; ls x",
    "x='a[$(rm x)]'; echo $((x))",
    "find . $options",
    "ls; fi",
    "somewrapper git push",
    "direnv exec . /usr/bin/git -C sub push origin",
    "op run -- sudo git push",
    "timeout 5 somewrapper -u git git push",
    "uv run --directory sub git push",
    "bash retry.sh git push",
    "git -C sub submodule foreach git push",
]

ORDINARY_WORK = [
    "cat; echo eof-$((6*7))",
    "(touch began; sleep 3; touch late) & sleep 60",
    "sed -i s/one/two/ a.txt; mkdir build; echo o-$((6*7)) > build/o",
    'for f in src/*.py; do python -m py_compile "$f" || echo "bad: $f"; done',
    "i=0; while [ $i -lt 3 ]; do i=$((i+1)); done",
    "for ((i = 0; i < 3; i++)); do echo $i; done",
    'ls | while read -r name; do wc -l "$name"; done',
    "python - <<'END'\nprint('rm x', f'{1}')\nEND",
    "python - <<'END' 2>&1 | tail -5; ls\n\\begin\nEND",
    "cat <<A > a && cat <<B > b\none\nA\ntwo\nB",
    "cat > notes.md <<END\n# $(date)\nUse \\`make\\`.\nEND",
    "git commit -m \"$(cat <<'END'\nFix it (really)\n\nDon't rm x.\nEND\n)\"",
    "export PYTHONPATH=src:$PYTHONPATH && python -m pytest -q 2>&1 | tail -20",
    "source .venv/bin/activate && pytest",
    "PYTHONPATH=. .venv/bin/python -c \"import m; assert m.n == 3, 'got-%d' % m.n\"",
    "grep -rn 'rm ' . | awk '{print $1}' | sort -u",
    'grep -E "^(a|b)$" in.txt',
    "find . -name '*.py' -print0 | xargs -0 grep -l rm",
    'find "$dir" -type f -exec wc -l {} +',
    "[[ -f a && $x == b* ]] && echo yes",
    'files=(a b); echo "${files[@]}" "${#files[@]}" "${name%.py}"',
    "command -v rm",
    "git stash push",
    "echo now run git push",
    "timeout 5 echo git push",
    "grep -rn git push",
    "man git push",
    "which git push",
    "git commit -m 'git push'",
    "git help git push",
    "pytest -k 'git push' -k rm",
    "somewrapper git status push",
    "docker rm box",
    "ls -l deploy.sh rm",
    "somewrapper " + "git " * 5_000,
    "git log --format='%h %s' HEAD~3..HEAD",
    "bash -c 'ls | wc -l'",
    "bash scripts/test.sh",
    "set -euo pipefail\nmake -j$(nproc)",
    "diff <(sort a) <(sort b)",
]

ORDINARY_ONLY_IN_A_SANDBOX = [
    "pytest > /tmp/out.txt",
    'for f in a b; do echo x > "$f.txt"; done',
    'cd "$(mktemp -d)" && echo a > b',
    "cat < /etc/os-release",
]


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    base = tmp_path_factory.mktemp("lines")
    for folder in ("project/sub", "project/.git", "elsewhere"):
        (base / folder).mkdir(parents=True)
    (base / "project/door").symlink_to(base / "elsewhere")
    return base / "project"


@pytest.fixture
def judge(root):
    def verdict(line, *, allow=(), deny=(), sandboxed=False):
        rules = Rules(allow=tuple(map(Rule.parse, allow)), deny=tuple(map(Rule.parse, deny)))
        return Policy(root, "auto", rules, sandboxed=sandboxed).judge([Runs(line)])

    return verdict


def each(lines):
    return pytest.mark.parametrize("line", lines, ids=lambda line: line[:60])


@each(ALLOWED_BY_NARROW_RULES)
def test_allowed_when_every_part_is(judge, line):
    verdict = judge(line, allow=NARROW)
    assert verdict.decision == "allow", verdict.why


@each(NOT_ALLOWED_BY_NARROW_RULES)
def test_asked_about_when_any_part_is_not(judge, line):
    assert judge(line, allow=NARROW).decision == "ask"


@each(CAUGHT_BY_DENY_RULES)
def test_nothing_hides_a_denied_command(judge, line):
    for sandboxed in (False, True):
        verdict = judge(line, allow=["run(*)"], deny=DENIED, sandboxed=sandboxed)
        assert verdict.decision == "deny" and verdict.rule in DENIED


@each(MAY_HIDE_A_DENIED_COMMAND)
def test_what_may_hide_a_denied_command_goes_to_the_user(judge, line):
    for sandboxed in (False, True):
        verdict = judge(line, allow=["run(*)"], deny=DENIED, sandboxed=sandboxed)
        assert verdict.decision == "ask" and not verdict.by_default


@each(MAY_HIDE_A_DENIED_COMMAND)
def test_with_nothing_to_hide_the_sandbox_needs_no_prompt(judge, line):
    assert judge(line, sandboxed=True).decision == "allow"


@each(ORDINARY_WORK)
def test_ordinary_work_passes_beside_deny_rules(judge, line):
    for verdict in (
        judge(line, deny=DENIED, sandboxed=True),
        judge(line, deny=DENIED, allow=["run(*)"]),
    ):
        assert verdict.decision == "allow", verdict.why


@each(ORDINARY_ONLY_IN_A_SANDBOX)
def test_redirects_are_left_to_the_sandbox(judge, line):
    assert judge(line, deny=DENIED, sandboxed=True).decision == "allow"
    assert judge(line, allow=["run(*)"]).decision == "ask"
