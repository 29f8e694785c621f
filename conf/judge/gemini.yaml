defaults:
  - /shared/model_judge@_here_
  - _self_

id: gemini-3.8-flash
api_protocol: gemini
base_url: ${oc.env:GEMINI_BASE_URL,null}
api_key: ${oc.env:GEMINI_API_KEY,null}
variables: GEMINI
