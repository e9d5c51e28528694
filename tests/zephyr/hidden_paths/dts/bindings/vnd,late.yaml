description: A device that is initialised on demand.
compatible: "vnd,late"
include: base.yaml
