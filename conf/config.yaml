defaults:
  - rubricbench_schema
  - _self_
  - model: default
  - harness: reports
  - judge: null # only the example brings one
  - execution: local
  - environment: auto
  - benchmark: example # last, so that it can bring its usual harness
  - override hydra/job_logging: none

output_dir: outputs # the verdict store, mlflow.db and a folder for each run
resume: null # the folder of a run or a sweep to continue
dry_run: false # call nobody, and print what the run would cost
budget_usd: null # stop once this much is spent

tracking:
  _target_: rubricbench.reporting.tracking.Tracking
  enabled: true
  uri: null # MLFLOW_TRACKING_URI, or else mlflow.db in output_dir
  experiment: rubricbench

hydra:
  job:
    name: rubricbench
  hydra_logging: # without every library's notes, such as a line for each HTTP request
    root:
      level: WARNING
    loggers:
      hydra:
        level: INFO
      hydra_plugins:
        level: INFO
  run:
    dir: ${output_dir}/${rubricbench.new_folder:}
  sweep:
    dir: ${output_dir}/${rubricbench.new_folder:}_sweep
  help:
    app_name: rubricbench
    template: |
      rubricbench has an LLM judge score research reports against weighted rubrics.

        python -m rubricbench                  the bundled example; needs no key
        python -m rubricbench benchmark=researchrubrics harness=reports harness.path=my_reports judge=claude
        python -m rubricbench benchmark=researchclawbench judge=gpt dry_run=true
        python -m rubricbench --multirun benchmark=researchrubrics model.id=a,b judge=gpt,claude
        python -m rubricbench resume=RUN_OR_SWEEP_DIR
        python -m rubricbench.compare RUN_OR_SWEEP_DIR... --out DIR

      == Groups (choose with group=option) ==

      $APP_CONFIG_GROUPS

      == Config (change with key=value) ==

      $CONFIG
