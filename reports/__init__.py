"""Terminal tables, plots and HTML pages. Nothing here computes a result."""
