"""One way to show a figure, a table or a plot: in the terminal, in a notebook and in the report."""
