# A translation that keeps what any translation must, whatever its wording.
#
#   export LLM_URL=https://api.openai.com/v1      # or any server with that API
#   export LLM_API_KEY=... LLM_MODEL=...
#   watcher run -c probes/generation-translation.yaml

probes:
  - name: translation
    kind: generation
    every: 6h
    timeout: 2m
    api: openai-chat
    base_url: ${LLM_URL}
    api_key: ${LLM_API_KEY}
    model: ${LLM_MODEL}
    system: Translate the user's text into French. Reply with the translation alone.
    # Use a text like those that you publish, with links, numbers and several paragraphs.
    prompt: &source |
      The reading room opens on 12 March, with 40 new maps.

      A yearly card costs 25 euros, and children come in for free.

      You can book a seat at https://library.example.com/seats before you come.
    expect:
      # Separate checks of length, links, numbers, markup and paragraphs, and that the source did
      # not come back as it was. None of them reads for meaning.
      faithful:
        source: *source
        glossary: {reading room: salle de lecture}
    budget: {requests_per_day: 10}
