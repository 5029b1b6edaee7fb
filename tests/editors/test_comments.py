import pytest
from hypothesis import given
from hypothesis import strategies as st

from tandem.lsp.instruction_comments import MOST_INSTRUCTIONS, instructions, without


def taken(source):
    """The one instruction's text, and what is left without it."""
    (found,) = instructions(source)
    return found.text, without(found, source)[0]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"], ids=["lf", "crlf", "cr"])
@pytest.mark.parametrize(
    "comment",
    [
        "# tandem: do it",
        "#tandem:do it",
        "    ## Tandem: do it  ",
        "\t// TANDEM: do it",
        "/// tandem: do it",
        "//! tandem: do it",
        "-- tandem: do it",
        ";; tandem: do it",
        "% tandem: do it",
        '" tandem: do it',
        "' tandem: do it",
        "! tandem: do it",
        ":: tandem: do it",
        "REM tandem: do it",
        ".. tandem: do it",
        "dnl tandem: do it",
        "/* tandem: do it */",
        "/** tandem: do it */",
        "  {/* tandem: do it */}",
        "<!-- tandem: do it -->",
        "(* tandem: do it *)",
        "{- tandem: do it -}",
        "{# tandem: do it #}",
        "<%# tandem: do it %>",
        "{{! tandem: do it }}",
        "--[[ tandem: do it ]]",
        "<# tandem: do it #>",
        "#= tandem: do it =#",
        "#| tandem: do it |#",
        "@* tandem: do it *@",
    ],
)
def test_a_comment_on_its_own_line_goes_with_the_line(comment, end):
    assert taken(f"a{end}{comment}{end}b{end}") == ("do it", f"a{end}b{end}")


@pytest.mark.parametrize("end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(
    ("source", "left"),
    [
        ("# tandem: do\n#   it\nx\n", "#   it\nx\n"),
        ("  // tandem: do\n  // it\n  //\n  // A note.\n", "  // it\n  //\n  // A note.\n"),
        ("# tandem: do it\n    # Another block's.\n", "    # Another block's.\n"),
        ("# tandem: do it\n#!shebang\n", "#!shebang\n"),
        ("/**\n * Docs.\n * tandem: do it\n */\n", "/**\n * Docs.\n */\n"),
        ("/* Docs.\n * tandem: do it */\n", "/* Docs.\n */\n"),
        ("x = 1  # tandem: do it\n# A note.\n", "x = 1\n# A note.\n"),
        ("f();// tandem: do it\n", "f();\n"),
        ('s = "🎉 # \\" no"  # tandem: do it\n', 's = "🎉 # \\" no"\n'),
        ("fn f<'a>(x: &'a str) { // tandem: do it\n", "fn f<'a>(x: &'a str) {\n"),
        ("fn f<'a>(x: u8) { // tandem: do it\n", "fn f<'a>(x: u8) {\n"),
        ("f(a, /* tandem: do it */ b)\n", "f(a, b)\n"),
        ("    /* tandem: do it */ f()\n", "    f()\n"),
        ("x\n# tandem: do it", "x\n"),
        ("\ufeff# tandem: do it\nx\n", "\ufeffx\n"),
    ],
)
def test_only_the_instruction_is_removed(source, left, end):
    assert taken(source.replace("\n", end)) == ("do it", left.replace("\n", end))


@pytest.mark.parametrize(
    "source",
    [
        "tandem: a YAML key",
        "# see tandem: the docs",
        "# tandem:   ",
        's = "x # tandem: do it"',
        "s = 'x // tandem: do it'",
        "s = `x // tandem: do it`",
        's = "# tandem: do it"',
        '    "tandem: do it",',
        "    'tandem: do it'",
        '    "tandem: do it": 1,',
        '    "tandem: %s" % error',
        "x = y * tandem: 3",
        "https://tandem:8080/path",
        "/* tandem: never closed",
        "x" * 400 + " // tandem: minified",
    ],
)
def test_what_is_no_instruction(source):
    assert instructions(f"{source}\n") == []


@pytest.mark.parametrize("end", ["\n", "\r\n"], ids=["lf", "crlf"])
@pytest.mark.parametrize(
    ("source", "left"),
    [
        ("a\n# tandem: do\n# it\nb\n", "a\n# it\nb\n"),
        ("\ufeff# tandem: do\n# it\n", "\ufeff# it\n"),
        ("# tandem:\n# do\n# it\n", "# do\n# it\n"),
        ("/* tandem: do\n * it\n */\nb\n", "/*\n * it\n */\nb\n"),
        ("/*\n * tandem: do\n * it\n */\n", "/*\n * it\n */\n"),
        ("<!-- tandem: do\n     it -->\nx\n", "<!--\n     it -->\nx\n"),
        ("/* tandem: do it\n */\nb\n", "b\n"),
    ],
)
def test_the_lines_below_join_the_prompt_and_stay(source, left, end):
    assert taken(source.replace("\n", end)) == ("do it", left.replace("\n", end))


def test_neighbours_stay_apart():
    found = instructions("# tandem: one\n# tandem: two\n# and more\n")
    assert [each.text for each in found] == ["one", "two and more"]


def test_there_is_a_limit():
    assert len(instructions("# tandem: again\n" * 1000)) == MOST_INSTRUCTIONS


PIECES = ["tandem:", " ", "\n", "\r\n", "#", "//", "/*", "*/", "*", '"', "x", ";", "<!--", "-->"]


@given(st.lists(st.sampled_from([*PIECES, "# tandem: x", "/* tandem: x"])).map("".join))
def test_instructions_never_overlap(source):
    done = 0
    for each in instructions(source):
        assert done <= each.start < each.end <= len(source)
        assert "tandem:" in source[each.start : each.end]
        done = each.end
