"""Self-contained HTML pages of results, with figures and tables that can go into a paper."""
