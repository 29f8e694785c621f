"""Results as people read them: the terminal, Markdown, CSV, pages and MLflow."""
