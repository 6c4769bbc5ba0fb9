# A model's JSON, validated as your application would. Output that is right only after a repair
# or a retry makes the run `degraded`: nobody is paged, and a rising share shows in the metrics.
#
#   export LLM_URL=https://api.openai.com/v1      # or any server with that API
#   export LLM_API_KEY=... LLM_MODEL=...
#   watcher run -c probes/generation-json.yaml

probes:
  - name: invoice-json
    kind: generation
    every: 1h
    timeout: 1m
    api: openai-chat
    base_url: ${LLM_URL}
    api_key: ${LLM_API_KEY}
    model: ${LLM_MODEL}
    prompt: |
      Return this invoice as a JSON object with "total" (a number) and "currency" (an ISO code).

      2 x notebook at 6 euros
      3 x atlas at 10 euros
    want: json
    expect:
      schema:
        type: object
        required: [total, currency]
        properties:
          total: {type: number}
          currency: {enum: [EUR, GBP, USD]}
      # A schema says that the form is right, not that the sum is.
      json: {$.total: 42, $.currency: EUR}
    # Allow the repairs that your own parser makes, and no more; `true` allows them all.
    # A missing or wrong total is never repaired.
    repair: [code_fences, numeric_strings, enum_case]
    # One more request, and only after a finished answer that was invalid.
    retries: 1
    budget: {requests_per_day: 60} # retries count: 24 runs can make 48 requests
