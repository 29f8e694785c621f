_target_: rubricbench.runner.setup.Execution
task_concurrency: 4 # attempts that run at once
k: 1 # attempts at each task
attempt_strategy: avg
max_retries: 0 # for each attempt, after a FATAL of the agent's set-up or of the judge
run_timeout_seconds: null # for the agent
evaluation_timeout_seconds: null # for judging one attempt, from its first call
