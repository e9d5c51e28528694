"""Where the addresses of functions flow, and so what each indirect call can reach."""
