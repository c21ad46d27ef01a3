"""CSV and JSON Lines files as typed values.

`files` reads a file, by `csv_table` or `json_table`, into a table of untyped columns,
`convert` gives a column a type that is asked for, and `inference` finds one. `rows` is the way in.
All work a column at a time, for speed.
"""
