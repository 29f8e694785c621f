defaults:
  - /shared/selection@_here_
  - _self_
  - override /harness@_global_.harness: researchharness

_target_: rubricbench.benchmarks.researchclawbench.ResearchClawBench
pass_threshold: 50.0
max_generated_images: 5 # the agent's figures that the judge sees with each image item
