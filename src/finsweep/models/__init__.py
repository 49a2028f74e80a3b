"""Load models, share prompts and generate."""
