status:
  phase: Running
  conditions:
  - {type: Ready, status: "True"}
  containerStatuses: null
