defaults:
  - /shared/selection@_here_
  - _self_
  - override /harness@_global_.harness: reports
  - override /judge@_global_.judge: keywords

_target_: rubricbench.benchmarks.example.Example
data_path: ${rubricbench.example:tasks.yaml}
system: thorough # whose bundled reports to score: thorough or hasty
