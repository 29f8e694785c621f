defaults:
  - /shared/model_judge@_here_
  - _self_

id: claude-sonnet-5-5
api_protocol: anthropic
base_url: ${oc.env:ANTHROPIC_BASE_URL,null}
api_key: ${oc.env:ANTHROPIC_API_KEY,null}
variables: ANTHROPIC
