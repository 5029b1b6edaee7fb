"""Where a run's progress goes when standard error is a file or a pipe."""

import sys


class Screen:
    """Plain lines, and no spinner."""

    def line(self, text: str, style: str) -> None:
        sys.stderr.write(f"{text}\n")
        sys.stderr.flush()

    def doing(self, text: str) -> None:
        """Say beside the spinner what is happening now."""

    def start(self) -> None:
        """Start the spinner."""

    def stop(self) -> bool:
        """Stop the spinner. True if it was going."""
        return False
