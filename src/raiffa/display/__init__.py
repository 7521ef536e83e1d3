"""Results for people and for programs: tables, plots and reports.

A `View` holds what is shown of a fit, and a `Readout` what is shown of a comparison or an
experiment. Text, plots and pages are all made from those two.

| Module | Job |
|---|---|
| `views`, `readout` | those two records |
| `experiments` | the `Readout` of an experiment |
| `description`, `conclusions`, `verdicts`, `populations`, `hypothesis_tests` | results in words |
| `terminal`, `readout_table`, `formatting`, `intervals` | tables and numbers for people |
| `records`, `draws` | CSV, JSON and Parquet, and draws for ArviZ |
| `pages`, `commands` | HTML for reports and notebooks, and the command that a report quotes |
| `plots`, `canvas`, `colours` | which plot to draw, and where |
| `densities`, `forests`, `funnels`, `survival`, `trials` | the kinds of plot |
| `readout_plots`, `population_plots`, `pooled_forest` | those of comparisons and hierarchies |
"""
