"""Who may do what: rules, the analysis of command lines, hooks, prompts and trust."""
