"""Everything that talks to a model. LiteLLM is imported here alone, and only when a call must be made."""
