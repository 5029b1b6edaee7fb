"""Deny and ask rules hold wherever the options stand. Allow rules take a command as written."""

import random

import pytest

CASES = {
    "rm -rf *": {
        "deny": [
            "rm -fr x",
            "rm -r -f x",
            "rm x -rf",
            "rm -vfr x",
            "rm -f x -R",
            "rm --force --recursive x",
            "sudo /bin/rm -fr -- x",
            "rm -fr $x",
        ],
        "ask": ["rm x $flags", "rm -f x -$more", "somewrapper rm x -fr"],
        "allow": ["rm -r x", "rm -f x", "rm -- -fr", "ls -fr", "rm -f build/*.o", "git rm -rf x"],
    },
    "rm -rf /": {"deny": ["rm -fr /", "rm / -r -f", "rm -rfv /"], "allow": ["rm -fr /tmp/x"]},
    "rm -rf /*": {"deny": ["rm -fr /a b"], "allow": ["rm -fr a"]},
    "rm -rf*": {"deny": ["rm -fr x"], "allow": ["rm -r x"]},
    "rm -rf $HOME": {"deny": ["rm -fr $HOME"], "allow": ["rm -fr x"]},
    "git push --force *": {
        "deny": ["git push origin --force", "git -C a push o main --force", "git push -uf origin"],
        "ask": ["git push origin --forc", "git push origin $more"],
        "allow": ["git push origin", "git push --force-with-lease", "git fetch --force"],
    },
    "git push --force*": {"deny": ["git push o --force-with-lease"], "allow": ["git push o"]},
    "git push *": {
        "deny": ["git --no-pager push"],
        "allow": ["git --no-pager stash push", "git log --grep push", 'git -C "$d" status'],
    },
    "git push:*": {"deny": ["git push", "git push origin main"], "allow": ["git pushy"]},
    "git reset --hard": {"deny": ["git reset -q --hard"], "allow": ["git reset --hard HEAD~1"]},
    "git checkout -- *": {"deny": ["git checkout -q -- a"], "allow": ["git checkout main"]},
    "kubectl delete *": {
        "deny": ["kubectl -n prod delete pod x", "kubectl --context=a -v 3 delete pod"],
        "ask": ["kubectl -n prod $verb pod"],
        "allow": ["kubectl -n prod get pod delete", 'kubectl -n "$space" get pods'],
    },
    "kubectl -n prod delete *": {
        "deny": ["kubectl delete pod -n prod", "kubectl delete -nprod x", "kubectl delete -n=prod"],
        "allow": ["kubectl -n dev delete pod x", "kubectl -n prod get pod"],
    },
    "helm uninstall --namespace=prod *": {
        "deny": ["helm --namespace prod uninstall x"],
        "allow": ["helm --namespace dev uninstall x"],
    },
    "find -delete *": {"deny": ["find . -name a -delete"], "allow": ["find . -maxdepth 1 -ls"]},
    "tool apply -auto-approve *": {
        "deny": ["tool apply x -auto-approve"],
        "allow": ["tool apply -auto"],
    },
    "kill -9 *": {"deny": ["kill 12 -9"], "allow": ["kill -19 12"]},
    "cargo publish *": {"deny": ["cargo +nightly publish"], "allow": ["cargo test publish"]},
    "pip install *": {"ask": ["python -m pip install x"], "allow": ["python -m pip list"]},
    "python": {"deny": ["python"], "allow": ["python -m pytest"]},
}


@pytest.mark.parametrize("pattern", CASES)
def test_a_deny_rule_ignores_where_options_stand(policy, pattern):
    guarded = policy(allow=["run(*)"], deny=[f"run({pattern})"])
    expected = {line: verdict for verdict, lines in CASES[pattern].items() for line in lines}
    assert {line: guarded.explain(f"run({line})").decision for line in expected} == expected


def test_every_arrangement_is_caught_and_only_the_written_one_allowed(policy):
    written = "tool sync all -a -b -c --mode fast --now"
    asking = policy(allow=["run(*)"], ask=[f"run({written} *)"])
    allowing = policy(allow=[f"run({written} *)"])
    assert allowing.explain(f"run({written})").decision == "allow"
    chance = random.Random(1)
    for _ in range(200):
        letters = "".join(chance.sample("abc", 3))
        cut = chance.randint(1, 3)
        groups = [f"-{part}" for part in (letters[:cut], letters[cut:]) if part]
        words = ["sync", "all"]
        for option in [*groups, chance.choice(["--mode fast", "--mode=fast"]), "--now", "-x 1"]:
            words.insert(chance.randint(0, len(words)), option)
        action = f"run(tool {' '.join(words)})"
        assert "matches the ask rule" in asking.explain(action).why, action
        assert allowing.explain(action).by_default, action


def test_a_colon_and_a_star_allow_any_arguments(policy):
    allowing = policy(allow=["run(npm run test:*)"])
    for line in ("npm run test", "npm run test -- -u", "npm run test:unit"):
        assert allowing.explain(f"run({line})").decision == "allow"
    assert allowing.explain("run(npm run tests)").decision == "ask"
