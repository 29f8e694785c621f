_target_: rubricbench.harnesses.command.Command
command: [] # an argv list; {prompt}, {prompt_file} and {workspace} are filled in
name: null # in tables; null takes it from the command
env: [] # the names of the only environment variables that reach the agent
read_only: [] # host paths that the agent may read, such as its own installation
model_url: ${model.base_url} # if it is on this host's loopback, the sandbox can reach it
loopback_ports: [] # more such ports
environment: ${environment}
