"""The default search's evolution: islands under lexicase selection."""
