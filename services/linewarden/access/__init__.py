"""Who may call, and over what: tokens, certificates and the rules for listening."""
