# No sandbox: the agent can read whatever you can, rubrics and keys included.
_target_: rubricbench.environments.host_process.HostProcess
