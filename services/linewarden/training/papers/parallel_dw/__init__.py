"""Liu Ruizhen et al.: a tiny classifier for polariser film."""
