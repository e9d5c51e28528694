sample:
  name: Memory report
  description: A sensor logger with a memory budget
tests:
  sample.memreport.basic:
    tags: memreport
    platform_allow:
      - native_sim
      - native_sim/native/64
      - nrf5340dk/nrf5340/cpuapp
      - qemu_cortex_m3
    integration_platforms:
      - qemu_cortex_m3
    harness: console
    harness_config:
      type: one_line
      regex:
        - "mean of 256 readings: \\d+"
