"""Escape sequences that prompt_toolkit does not know. It hands them on as Esc and some text."""

import re

from prompt_toolkit.filters import Condition, Filter
from prompt_toolkit.key_binding import KeyBindings, KeyPress, KeyPressEvent
from prompt_toolkit.keys import Keys

_WHOLE = re.compile(r"\[[ -?]*[^ -?]|O.|[\]P_].*(\a|\x1b\\)", re.DOTALL)
_LONGEST = 200
_WITH_MODIFIERS = re.compile(r"\[(?:(\d+)[\d:]*(?:;(\d+))?[\d:;]*u|27;(\d+);(\d+)~)")
_SHIFT, _ALT, _CTRL = 1, 2, 4
_ENTER, _TAB = 13, 9
_NAMED = {_ENTER: Keys.Enter, _TAB: Keys.Tab, 27: Keys.Escape, 127: Keys.Backspace}


class UnknownSequences:
    """Swallows them, apart from keys that a terminal reports as CSI u or as modifyOtherKeys."""

    def __init__(self) -> None:
        self._so_far = ""
        self.is_reading: Filter = Condition(lambda: bool(self._so_far))

    def bind(self, keys: KeyBindings) -> None:
        @keys.add("escape", Keys.Any)
        def _(event: KeyPressEvent) -> None:
            """Alt with a key that has no binding does nothing."""
            self._so_far = event.data if event.data in ("[", "O", "]", "P", "_") else ""
            self._go_on(event)

        keys.add(Keys.Any, filter=self.is_reading, eager=True)(self._add)

    def _add(self, event: KeyPressEvent) -> None:
        self._so_far += event.data
        self._go_on(event)

    def _go_on(self, event: KeyPressEvent) -> None:
        """A terminal sends a sequence all at once. Alt+[ is followed by nothing."""
        sequence, processor = self._so_far, event.key_processor
        if _WHOLE.fullmatch(sequence) or len(sequence) > _LONGEST or not processor.input_queue:
            self._so_far = ""
            processor.feed_multiple(keys_of(sequence), first=True)


def keys_of(sequence: str) -> list[KeyPress]:
    """`sequence` is what follows Esc."""
    if not (found := _WITH_MODIFIERS.fullmatch(sequence)):
        return []
    code = int(found[1] or found[4])
    held = (int(found[2] or found[3] or 1) - 1) & (_SHIFT | _ALT | _CTRL)
    if held and code == _ENTER:
        return [KeyPress(Keys.ControlJ)]
    if held == _SHIFT and code == _TAB:
        return [KeyPress(Keys.BackTab)]
    if code in _NAMED:
        return [] if held and code == 27 else [KeyPress(_NAMED[code], "\r")]
    if not ord(" ") <= code <= ord("~"):
        return []
    letter = chr(code)
    if held & _CTRL:
        return [KeyPress(Keys(f"c-{letter.lower()}"))] if letter.isalpha() else []
    key = KeyPress(letter.upper() if held & _SHIFT else letter)
    return [KeyPress(Keys.Escape), key] if held & _ALT else [key]
