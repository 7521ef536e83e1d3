"""Reading tables from files, with every row accounted for.

`scanning.scan` is the way in. Python reads a sample from each end of a file to learn its layout,
and DuckDB then reads all the rows, in one query that stops at anything the sample did not show.

| Step | Modules |
|---|---|
| find the files | `sources`, `unpacking` |
| tell the format | `formats` |
| open it | `delimited`, `dialects`; `workbooks`, `spreadsheet_xml`; `json_lines`; `parquet` |
| describe each table to the scan | `shards`, `schema` |
| set aside titles, notes and totals | `headers`, `notes`, `totals`, `total_labels` |
| read cells as numbers and keys | `numbers`, `notation`, `cells` |
| build and run the query | `query`, `sql`, `database` |
| notice rows that would count twice | `fingerprints`, `repeats` |

`writing` replaces a file safely.
"""
