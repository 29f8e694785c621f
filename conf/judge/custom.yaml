defaults:
  - /shared/model_judge@_here_
  - _self_

id: ${oc.env:JUDGE_MODEL_NAME,null}
api_protocol: openai-chat
base_url: ${oc.env:JUDGE_MODEL_BASE_URL,null}
api_key: ${oc.env:JUDGE_MODEL_API_KEY,null}
variables: JUDGE_MODEL
