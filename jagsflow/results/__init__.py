"""From draws to distributions, to quantities, to tables.

`subsets` picks rows, `mixing` turns each draw into the `Distribution` of their values, a
`Quantity` takes that to a number, and `summary` takes those numbers to estimates and limits.
`Inference` joins the steps. `tables/` has a file for each table that people report, and `checks/`
asks whether the model fits.
"""
