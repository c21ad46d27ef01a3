"""Shows a search: live on standard error while it runs, and as charts afterwards."""

from stlisp.progress.lines import Lines, display

__all__ = ["Lines", "display"]
