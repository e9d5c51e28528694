"""What each kind of processor does with stacks when it takes an interrupt."""
