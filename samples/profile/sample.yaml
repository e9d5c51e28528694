sample:
  name: memreport profile
  description: Measure the latency, heap and stack of named spans
common:
  tags: memreport
  harness: console
  platform_allow:
    - qemu_cortex_m3
    - native_sim
    - native_sim/native/64
    - nrf5340dk/nrf5340/cpuapp
  integration_platforms:
    - qemu_cortex_m3
tests:
  sample.memreport.profile:
    harness_config:
      type: multi_line
      regex:
        - "MEMREPORT/1 1\\.\\d+ span name=allocate calls=3 "
        - "MEMREPORT/1 1\\.\\d+ end "
  sample.memreport.profile.off:
    extra_configs:
      - CONFIG_MEMREPORT_PROFILE=n
    harness_config:
      type: one_line
      regex:
        - "Filtered 256 samples"
