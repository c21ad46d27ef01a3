"""Reads CSV, JSON, Excel and Parquet files as typed values, and writes the first two.

No row is dropped, no values are merged and no number is rescaled on a doubtful guess. What has one sensible
reading is read so, with a note of what was skipped. Anything else is an error that names the option of
`reading` that settles it.

`files` reads a file into a `table` of untyped columns, `convert` gives a column a type that is asked for, and
`inference` finds one. `rows` is the way in. All work a column at a time, for speed.
`writing` is the way out, and `csv_file` edits a file in place.
"""
