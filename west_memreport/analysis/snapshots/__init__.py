"""What a copy of a target's memory says about its stacks, heaps and pools."""
