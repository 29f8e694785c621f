defaults:
  - /shared/model_judge@_here_
  - _self_

id: gpt-6.2-sol
api_protocol: openai-chat
base_url: ${oc.env:OPENAI_BASE_URL,null}
api_key: ${oc.env:OPENAI_API_KEY,null}
variables: OPENAI
