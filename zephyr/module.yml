# Zephyr rejects keys that it does not know, so this holds only keys that 3.7 has.
name: memreport
build:
  cmake: zephyr
  kconfig: zephyr/Kconfig
  settings:
    module_ext_root: cmake
samples:
  - samples
