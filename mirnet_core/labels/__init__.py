"""Label schemas, their rules, the co-occurrence graph and the rule-keeping decoder."""
