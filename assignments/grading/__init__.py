"""What `build.py` and `grade.py` are made of.

The teacher's notebooks are read by `sources` and vetted by `validation`, and `submissions` finds the students'.
`judge` marks one notebook: `statements` cuts it up, and a `session` runs the pieces in a `worker` process.
`classroom` does that for a whole class, and `table` and `feedback` write the results.
"""
