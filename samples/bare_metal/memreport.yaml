# Applied on every build. See docs/budgets.md.
budgets:
  - {region: FLASH, max: 90%}
  - {region: RAM, min_free: 1K}
