# An LLM decides what the rules cannot. Questions and responses are sent to base_url.
# For your own server: judge=openai judge.base_url=http://127.0.0.1:8000/v1 judge.model=NAME
name: openai
model: gpt-4o  # the judge of both papers
base_url: https://api.openai.com/v1
