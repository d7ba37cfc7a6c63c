"""Tables of timings and of demand, as people keep them.

Both are read in the same steps: `grids` turns a file into text, `headers` finds the `table`, `rows`
picks the cells of the named columns, and `cells` reads their numbers and units. What can be read in
two ways is refused, with the fix.
"""
