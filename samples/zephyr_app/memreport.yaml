# Applied on every build. See docs/budgets.md.
budgets:
  - {region: RAM, min_free: 4K}
  - {region: RAM, path: "app/**", max: 2K}
  - {region: FLASH, max: 90%, board: "nrf*"}
