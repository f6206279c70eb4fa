"""The maximiser that every numerical route shares.

Start at `maximise`. A `model` is a family in coordinates with no bounds, and `kernel` compiles its
derivatives. `likelihood` averages them over `rows`, in `blocks`. `guesses` and `starts` say where
to begin, `newton` takes the steps, and `climb` guides it past kinks. `kink_scan` and `outliers`
look for higher peaks, and `estimates` reads off the results.
"""
