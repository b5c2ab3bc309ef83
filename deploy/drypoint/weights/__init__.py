"""The shipped models: trained on BSDS500, and so for non-commercial research and education only."""
