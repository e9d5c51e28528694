"""What is inside a symbol: members, padding, inlined functions and source lines."""
