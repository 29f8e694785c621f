defaults:
  - /shared/selection@_here_
  - _self_
  - override /harness@_global_.harness: naive_search_agent

_target_: rubricbench.benchmarks.draco.Draco
