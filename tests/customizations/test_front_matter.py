import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from tandem.customizations.files import Unusable
from tandem.customizations.markdown import parse


@pytest.mark.parametrize(
    ("written", "text"),
    [
        ("Use when: it rains # or snows", "Use when: it rains # or snows"),
        ("[file] [line]", "[file] [line]"),
        ('"Quoted" and not', '"Quoted" and not'),
        (">\n  Two\n  lines", "Two lines"),
        ("See <example>\nuser: hi\n</example>", "See <example> user: hi </example>"),
    ],
)
def test_a_description_as_people_write_it(written, text):
    document = parse(f"---\ndescription: {written}\nname: a\n---\nBody")
    assert (document.text("description"), document.word("name")) == (text, "a")


@pytest.mark.parametrize(
    "written",
    ["Read, Bash(git *)", "Read Bash(git *)", '[Read, "Bash(git *)"]', "\n- Read\n- Bash(git *)"],
)
def test_a_list_in_each_spelling(written):
    assert parse(f"---\ntools: {written}\n---\n").items("tools") == ["Read", "Bash(git *)"]


@given(
    st.text("ab :#'\"-[]{}|>é\n", min_size=1, max_size=120), st.lists(st.text("ab*:", min_size=1))
)
def test_what_a_yaml_library_writes_is_read_back(description, tools):
    head = yaml.safe_dump({"description": description, "tools": tools}, width=30)
    document = parse(f"---\n{head}---\nBody")
    assert document.text("description") == " ".join(description.split())
    assert (document.items("tools"), document.body) == (tools, "Body")


@pytest.mark.parametrize(("text", "line"), [("---\nname: a\nBody", 1), ("---\n\nwords\n---\n", 3)])
def test_a_fault_names_its_line(text, line):
    with pytest.raises(Unusable, match=f"line {line}:"):
        parse(text)
