defaults:
  - local
  - _self_

_target_: rubricbench.runner.setup.DaskExecution
scheduler: null # such as tcp://host:8786; null starts a local cluster
workers: 2 # of the local cluster
