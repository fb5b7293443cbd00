"""The papers' experiments: grids of cells, each a small search that predicts held-out data."""
