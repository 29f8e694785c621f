_target_: rubricbench.harnesses.researchharness.ResearchHarness
model: ${model}
environment: ${environment}
max_rounds: 500
llm_request_timeout_seconds: 1200
serper_api_key: ${oc.env:SERPER_API_KEY,null}
jina_api_key: ${oc.env:JINA_API_KEY,null}
mineru_token: ${oc.env:MINERU_TOKEN,null}
