west-commands:
  - file: west_memreport/west_extension/memreport_command.py
    commands:
      - name: memreport
        class: Memreport
        help: build, and report how full each memory is and who owns each byte
