# Docker if an engine answers, or else bubblewrap. Never the bare host.
defaults:
  - bubblewrap
  - docker
  - _self_

_target_: rubricbench.environments.auto.Auto
