"""Run research agents and have an LLM judge score their reports against weighted rubrics."""
