defaults:
  - /shared/model_spec@_here_
  - _self_

id: ${oc.env:MODEL_NAME,null}
base_url: ${oc.env:MODEL_BASE_URL,null}
api_key: ${oc.env:MODEL_API_KEY,null}
