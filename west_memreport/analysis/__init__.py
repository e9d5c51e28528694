"""Queries over the ledger: diffs, budgets, partitions."""
