sample:
  name: ML model
  description: A TFLite Micro model, with its weights and arena in the memory report
tests:
  sample.memreport.ml_model:
    tags:
      - memreport
      - tensorflow
    modules:
      - tflite-micro
    platform_allow:
      - qemu_cortex_m3
      - nrf5340dk/nrf5340/cpuapp
    integration_platforms:
      - qemu_cortex_m3
    harness: console
    harness_config:
      type: multi_line
      regex:
        - "arena: \\d+ of \\d+ bytes used"
        - "horizontal stripes look horizontal"
        - "vertical stripes look vertical"
