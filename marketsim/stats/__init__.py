"""Statistics that know nothing of runs: intervals, regression and the assignment problem."""
