# A model that still gives a known answer, whole and streamed, and the same one each time.
#
#   export LLM_URL=https://api.openai.com/v1      # or any server with that API
#   export LLM_API_KEY=... LLM_MODEL=...
#   watcher run -c probes/generation-text.yaml
#
# Every request is paid for: `watcher validate` shows how many a day this file can make.
# To try it for nothing, start `python -m watcher.demo --port 9820`, and use the URL
# http://127.0.0.1:9820/v1, the key practice-token and any model.

x-question: &question
  kind: generation
  api: openai-chat # or openai-responses, anthropic, gemini
  base_url: ${LLM_URL}
  api_key: ${LLM_API_KEY}
  model: ${LLM_MODEL}
  prompt: What is the capital of France? Answer in one short sentence.
  timeout: 1m
  expect: {text: {contains: Paris}}

probes:
  - <<: *question
    name: model-text
    every: 1h
    # Runs by hand count too, so leave some room above the schedule's 24.
    budget: {requests_per_day: 30}

  # A stream passes only with its end marker, and gives the time to the first token.
  - <<: *question
    name: model-stream
    every: 1h
    stream: true
    options: {stream_options: {include_usage: true}} # without it, OpenAI counts no tokens
    budget: {requests_per_day: 30}

  # For outputs that you cache or compare. Temperature 0 is no promise of one answer, and some
  # models reject the option: see what a few runs report before you let this page anyone.
  - <<: *question
    name: model-steady
    every: 1d
    severity: warning
    options: {temperature: 0}
    samples: 5 # five requests a run
    max_distinct: 1
    budget: {requests_per_day: 15}
