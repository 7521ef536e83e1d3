"""From what a user gives `fit`, `update` or `merge` to statistics, and a record of their source.

| Module | Job |
|---|---|
| `recording` | the way in: it opens any files, has the rows reduced, and notes their provenance |
| `request` | turns the arguments into columns, with `vectors`, `labels` and `group_predictors` |
| `reduction` | hands the columns to the engine that suits where the rows live |
| `provenance` | what a fit remembers of its rows, besides their statistics |
| `joining` | adds new rows, or another fit's, to those of a fit |
| `guards`, `alignment`, `forks` | refuse repeated rows, mismatched indexes and forked workers |
"""
