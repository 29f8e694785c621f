"""Where reports come from: files that exist, or an agent."""
