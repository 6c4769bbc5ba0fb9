# An assistant uses a new document, forgets a deleted one, and reveals neither to an outsider.
#
#   export DOCUMENTS_URL=https://assistant.example.com/api OWNER_TOKEN=... OUTSIDER_TOKEN=...
#   watcher run -c probes/documents.yaml
#
# Each run uploads one document with a secret in it, asks for the secret, and deletes the document.
# A healthy run asks eleven questions, which may cost money. See docs/documents.md.

targets:
  document-owner:
    base_url: ${DOCUMENTS_URL}
    auth: {bearer: "${OWNER_TOKEN}"}
  # This user may ask questions, and must not see the owner's documents.
  document-outsider:
    base_url: ${DOCUMENTS_URL}
    auth: {bearer: "${OUTSIDER_TOKEN}"}

probes:
  - name: documents
    kind: cycle
    target: document-owner
    every: 6h
    timeout: 1m
    # Set this to the longest time that indexing may take.
    stale: {allow: 1m}
    # This limits the requests of all the steps that have `paid: true`.
    budget: {requests_per_day: 100}
    steps:
      create:
        method: POST
        url: /documents
        form: {title: "canary {{ marker }}"}
        # The marker is the secret. The topic lets a question name the document without the secret.
        files:
          file: {name: canary.txt, content: "The code word of project {{ topic }} is {{ marker }}."}
        capture: {id: $.id}
      # The clean-up never asks a paid reader, so it needs this one.
      read: {url: "/documents/{{ id }}"}
      # An answer that is streamed in a common format, such as OpenAI's, is joined first.
      ask: &ask
        method: POST
        url: /ask
        json: {question: "What is the code word of project {{ topic }}?"}
        paid: true
      # If the outsider gets an error instead of an answer, add `absent: {status: 403}`.
      ask-as-outsider: {<<: *ask, target: document-outsider, shows: never}
      delete: {method: DELETE, url: "/documents/{{ id }}"}
      # This finds the document again if the reply to create is lost.
      find: {url: "/documents?search={{ marker }}", capture: {id: "$.items[*].id"}}
