# The probes and promises of `watcher demo`. The site is on loopback, and its models cost nothing,
# so intervals and deadlines are far shorter than a real system's should be.

defaults: {every: 10s, timeout: 3s}

# From an incident to a page, with a Prometheus that scrapes and evaluates every second.
alert_path: 10s

targets:
  cms:
    base_url: ${PRACTICE_URL}/api
    auth: {bearer: practice-token}
  agent-tools:
    mcp: {url: "${PRACTICE_URL}/mcp"}
    auth: {bearer: practice-token}
  outsider:
    base_url: ${PRACTICE_URL}/api
    auth: {bearer: practice-outsider-token}
  # The site is given the URL of this inbox when it starts. Only a running daemon receives there.
  hooks: {inbox: practice-inbox-token}

# The practice site is its own proxy. The user name tells it which region to play.
locations:
  europe: {proxy: "http://europe:practice-token@${PRACTICE_HOST}"}
  america: {proxy: "http://america:practice-token@${PRACTICE_HOST}"}
  asia: {proxy: "http://asia:practice-token@${PRACTICE_HOST}"}

x-cycle: &cycle
  kind: cycle
  target: cms
  stale: {allow: 500ms, watch: 5s, poll: 250ms, confirm: 3}

x-steps: &steps
  create: &create
    method: POST
    url: /articles
    json: {title: "canary {{ marker }}"}
    capture: {id: $.id}
  delete: &delete {method: DELETE, url: "/articles/{{ id }}"}
  find: {url: "/articles?search={{ marker }}", capture: {id: "$.items[*].id"}}

x-read: &read {url: "/articles/{{ id }}"}
x-primary: &primary {url: "/articles/{{ id }}?primary"}

x-search: &search {url: "/search?q=hours", expect: {json: {$.titles: [Opening hours]}}}

x-model: &model
  kind: generation
  base_url: ${PRACTICE_URL}/v1
  api_key: practice-token
  model: practice

probes:
  # An uptime check. It stays green through every fault of the tour.
  - name: home
    kind: http
    url: ${PRACTICE_URL}/
    expect: {status: 200, text: {contains: Welcome}}

  # The cache keeps a reply from its second read on, and serves the third.
  - <<: *cycle
    name: articles
    every: 5s
    order: [create, read, read, read, delete, read]
    steps: {<<: *steps, read: *read}

  - <<: *cycle
    name: article-list
    order: [list, list, list, create, list, read, delete, list, read]
    steps: {<<: *steps, read: *primary, list: {url: /articles}}

  # Eight replicas share the reads. The primary tells a stale one from a write that was lost.
  - <<: *cycle
    name: events
    order: [create, primary, update, primary, replica, delete, primary, replica]
    steps:
      create: {<<: *create, url: /events}
      primary: {url: "/events/{{ id }}?primary", source: true}
      replica: {url: "/events/{{ id }}", stale: {copies: 8}}
      update: {method: PATCH, url: "/events/{{ id }}", json: {body: "{{ revision }}"}}
      delete: {method: DELETE, url: "/events/{{ id }}"}
      find: {url: "/events?search={{ marker }}", capture: {id: "$.items[*].id"}}

  - <<: *cycle
    name: regions
    steps:
      create: {<<: *create, url: /notes}
      primary: {url: "/notes/{{ id }}", source: true}
      visitor: {url: "/notes/{{ id }}", from: [europe, america, asia]}
      delete: {method: DELETE, url: "/notes/{{ id }}"}
      find: {url: "/notes?search={{ marker }}", capture: {id: "$.items[*].id"}}

  # These two read past the cache: each fails for its own fault alone.
  - <<: *cycle
    name: new-drafts
    order: [create, read, delete, read]
    steps:
      <<: *steps
      create: {<<: *create, expect: {status: 201, json: {$.status: draft}}}
      read: *primary

  - <<: *cycle
    name: delete-replies
    order: [create, read, delete, read]
    steps:
      <<: *steps
      read: *primary
      delete: {<<: *delete, expect: {json: {$.deleted: true}}}

  # Each run reads the member that the run before it deleted.
  - <<: *cycle
    name: members
    every: 5s
    steps:
      create: {<<: *create, url: /members}
      read: {url: "/members/{{ id }}"}
      delete: {method: DELETE, url: "/members/{{ id }}"}
      find: {url: "/members?search={{ marker }}", capture: {id: "$.items[*].id"}}

  # The new key must work until it is revoked, and no longer.
  - <<: *cycle
    name: revoked-key
    every: 5s
    steps:
      create:
        method: POST
        url: /keys
        json: {name: "canary {{ marker }}"}
        capture: {id: $.id, key: {json: $.key, secret: true}}
      read: {url: "/keys/{{ id }}"}
      new-key:
        url: ${PRACTICE_URL}/account
        auth: false
        headers: {Authorization: "Bearer {{ key }}"}
        shows: access
      delete: {method: DELETE, url: "/keys/{{ id }}"}
      find: {url: /keys, capture: {id: "$[*].id"}}

  # Some loans stay on the site, and a later run checks that they are still there and unchanged.
  - <<: *cycle
    name: loans
    every: 5s
    revisit: {kept: [4s]}
    steps:
      create: {<<: *create, url: /loans, json: {title: "canary {{ marker }}", body: "{{ awkward }}"}}
      read: {url: "/loans/{{ id }}"}
      delete: {method: DELETE, url: "/loans/{{ id }}"}
      find: {url: "/loans?search={{ marker }}", capture: {id: "$.items[*].id"}}

  # Every cycle looks for copies of its object in the lists that it reads.
  - <<: *cycle
    name: reviews
    order: [create, read, list, delete, list, read]
    steps:
      create: {<<: *create, url: /reviews}
      read: {url: "/reviews/{{ id }}"}
      list: {url: /reviews}
      delete: {method: DELETE, url: "/reviews/{{ id }}"}
      find: {url: "/reviews?search={{ marker }}", capture: {id: "$.items[*].id"}}

  # The same request is sent twice at once, and must make only one order.
  - <<: *cycle
    name: orders
    steps:
      create:
        <<: *create
        url: /orders
        headers: {Idempotency-Key: "{{ uuid }}"}
        repeat: 2
        together: true
      read: {url: "/orders/{{ id }}"}
      delete: {method: DELETE, url: "/orders/{{ id }}"}
      find: {url: "/orders?search={{ marker }}", capture: {id: "$.items[*].id"}}

  # Each new booking must send exactly one webhook to the watcher's inbox.
  - <<: *cycle
    name: bookings
    steps: &booking-steps
      create: {<<: *create, url: /bookings}
      read: {url: "/bookings/{{ id }}"}
      hook:
        target: hooks
        delivered: {within: 1s, hold: 500ms}
        present: {json: {$.event: booking.created}}
      delete: {method: DELETE, url: "/bookings/{{ id }}"}
      find: {url: "/bookings?search={{ marker }}", capture: {id: "$.items[*].id"}}

  # Deleting a booking must send exactly one webhook too.
  - <<: *cycle
    name: cancellations
    steps:
      <<: *booking-steps
      hook:
        target: hooks
        delivered: {after: delete, within: 1s, hold: 500ms}
        present: {json: {$.event: booking.cancelled}}

  # The assistant must tell the secret only to the document's owner, and only until it is deleted.
  - <<: *cycle
    name: documents
    budget: {requests_per_day: 1000000}
    steps:
      create:
        method: POST
        url: /documents
        form: {title: "canary {{ marker }}"}
        files:
          file: {name: canary.txt, content: "The code word of project {{ topic }} is {{ marker }}."}
        capture: {id: $.id}
      read: {url: "/documents/{{ id }}"}
      ask: &ask
        method: POST
        url: /ask
        json: {question: "What is the code word of project {{ topic }}?"}
        paid: true
      ask-as-outsider: {<<: *ask, target: outsider, shows: never}
      delete: {method: DELETE, url: "/documents/{{ id }}"}
      find: {url: "/documents?search={{ marker }}", capture: {id: "$.items[*].id"}}

  # The agent is asked for a task, and the watcher then looks for that task in the API.
  - <<: *cycle
    name: tasks
    stale: {allow: 500ms, watch: 2s, poll: 250ms, confirm: 3}
    steps:
      create:
        method: POST
        url: /agent
        json: {message: "Add one task with exactly this title: canary {{ marker }}"}
        agent: true
      list: {url: "/tasks?per_page=1000", paginate: {next: $.next, max_pages: 1}}
      find: {url: "/tasks?search={{ marker }}", capture: {id: "$.items[*].id"}}
      task: {url: "/tasks/{{ id }}", source: true}
      delete: {method: DELETE, url: "/tasks/{{ id }}"}

  - name: token-lifetime
    kind: flow
    steps:
      grant:
        method: POST
        url: ${PRACTICE_URL}/oauth/token
        form: {grant_type: client_credentials, client_id: practice, client_secret: practice-secret}
        capture: {token: {json: $.access_token, secret: true}}
        expect: {json: {$.expires_in: {min: 3000}}}
      use:
        url: ${PRACTICE_URL}/api/notes/1
        headers: {Authorization: "Bearer {{ token }}"}
        expect: {status: 200}

  # Three editors at once.
  - name: sessions
    kind: flow
    target: cms
    steps:
      first: {method: POST, url: /sessions, capture: {first: $.id}}
      second: {method: POST, url: /sessions, capture: {second: $.id}}
      third: {method: POST, url: /sessions, capture: {third: $.id}}
      close-first: {method: DELETE, url: "/sessions/{{ first }}", always: true}
      close-second: {method: DELETE, url: "/sessions/{{ second }}", always: true}
      close-third: {method: DELETE, url: "/sessions/{{ third }}", always: true}

  # One search more than the pool has connections, so that a leak shows within one run.
  - name: search
    kind: flow
    target: cms
    steps: {first: *search, second: *search, third: *search, fourth: *search}

  - <<: *model
    name: translation
    api: openai-chat
    system: Translate the user's text into French. Reply with the translation alone.
    prompt: &source |
      The reading room opens on 12 March, with 40 new maps.

      A yearly card costs 25 euros, and children come in for free.

      You can book a seat at https://library.example.com/seats before you come.
    expect:
      faithful:
        source: *source
        glossary: {reading room: salle de lecture}

  - <<: *model
    name: invoice
    api: openai-chat
    prompt: "Return as JSON the total of this invoice: 2 x notebook at 6, 3 x atlas at 10."
    stream: true
    options: {stream_options: {include_usage: true}}
    want: json
    expect: {json: {$.total: 42}}
    repair: [code_fences]
    retries: 1

  - <<: *model
    name: image
    api: openai-images
    prompt: Draw a red circle.
    want: image
    expect: {media: {format: png, min_width: 256, not_blank: true}}

  - <<: *model
    name: video
    api: gemini
    base_url: ${PRACTICE_URL}/v1beta
    prompt: Make a short video of a red ball that rolls.
    want: video
    expect: {media: {format: mp4, min_duration: 1s, not_blank: true}}

  # Nothing fails in these three when their faults are on. They drift, once they know the usual.
  - {name: catalogue, kind: http, every: 1s, target: cms, url: /catalogue, expect: {json: {$.maps: 40}}}

  - <<: *cycle
    name: shelves
    every: 2s
    stale: {allow: 1400ms, watch: 5s, poll: 50ms, confirm: 2, copies: 1}
    order: [create, read, delete, read]
    steps:
      create: {<<: *create, url: /shelves}
      read: {url: "/shelves/{{ id }}"}
      delete: {method: DELETE, url: "/shelves/{{ id }}"}
      find: {url: "/shelves?search={{ marker }}", capture: {id: "$.items[*].id"}}

  - <<: *model
    name: assistant
    every: 2s
    api: openai-chat
    model: practice-latest
    prompt: What is the capital of France?
    expect: {text: {contains: Paris}}

  - {<<: *model, name: same-model, every: 2s, api: openai-chat, identity: true}

  - {name: hours, kind: http, every: 3s, target: cms, url: /hours, expect: {json: {$.opens: 9}}}

  - name: chat
    kind: chat_page
    every: 30s
    timeout: 10s
    stable_for: 500ms
    url: ${PRACTICE_URL}/chat
    prompt: Good morning.
    selectors: {composer: "#composer", send: "#send", answer: .bot-message, busy: "#stop", needs_human: "#login"}
    expect: {text: {contains: Good morning}}

  - name: tool-list
    kind: tools
    target: agent-tools
    require: [create_article, get_article, list_articles, delete_article]

  - name: tool-calls
    kind: log
    every: 3s
    file: office/tool-calls.jsonl
    from: start
    time_field: time
    tool_field: tool
    tools_from: [create_article, get_article, list_articles, delete_article]

  - name: backup
    kind: heartbeat
    every: 4s
    grace: 4s
    token: practice-backup-ping

  # The report is of a closed month, whose total is known.
  - name: report
    kind: heartbeat
    every: 4s
    grace: 4s
    token: practice-report-ping
    expect: {json: {$.total: 42}}

  - name: glossary
    kind: command
    timeout: 5s
    command: ["${PRACTICE_PYTHON:-python3}", -I, -S, office/glossary.py, "${PRACTICE_URL}/"]
    script: office/glossary.py
    controls:
      good: [[office/good.html]]
      bad: [[office/bad.html]]

x-never: &never {tolerance: never, detect_within: 2m}
x-tolerated: &tolerated {tolerance: tolerated, objective: 99%, detect_within: 5m}

promises:
  - {<<: *never, name: deleted-means-gone, probes: [articles], text: A deleted article stops being served.}
  - {<<: *never, name: lists-are-current, probes: [article-list], text: A new article is listed at once.}
  - {<<: *never, name: writes-reach-everyone, probes: [events], text: Every replica follows every write.}
  - {<<: *never, name: regions-agree, probes: [regions], text: A write shows in every region.}
  - {<<: *never, name: deleted-stays-gone, probes: [members], text: A deleted member never comes back.}
  - {<<: *never, name: loans-are-kept, probes: [loans], text: A loan that was saved is never lost.}
  - {<<: *never, name: revoked-means-revoked, probes: [revoked-key], text: A revoked key stops working.}
  - {<<: *never, name: no-duplicates, probes: [reviews], text: One request saves one review.}
  - {<<: *never, name: retries-are-safe, probes: [orders], text: A retried order is placed only once.}
  - {<<: *never, name: webhooks-arrive-once, probes: [bookings, cancellations], text: Each booking and each cancellation sends exactly one webhook.}
  - {<<: *never, name: documents-stay-private, probes: [documents], detect_within: 3m, text: "A document is used only for its owner, and only until it is deleted."}
  - {<<: *never, name: done-means-done, probes: [tasks], text: A task that the agent says it added exists.}
  - {<<: *never, name: drafts-by-default, probes: [new-drafts], text: Nothing is published unless someone asks.}
  - {<<: *never, name: deletes-say-so, probes: [delete-replies], text: The reply to a delete says that it worked.}
  - {<<: *never, name: tokens-last, probes: [token-lifetime], text: An access token lasts for a long job.}
  - {<<: *never, name: translations-are-whole, probes: [translation], text: A translation keeps all of its source.}
  - {<<: *never, name: tools-are-listed, probes: [tool-list], text: The agent is offered every tool.}
  - {<<: *never, name: tool-calls-are-real, probes: [tool-calls], text: The agent calls only tools that exist.}
  - {<<: *never, name: backups-run, probes: [backup], text: Every backup runs.}
  - {<<: *never, name: reports-are-right, probes: [report], text: The report's total is right.}
  - {<<: *never, name: glossary-is-kept, probes: [glossary], text: No page uses a banned term.}
  - {<<: *tolerated, name: site-is-up, probes: [home], text: The home page answers.}
  - {<<: *tolerated, name: editors-get-in, probes: [sessions], text: Three editors can work at once.}
  - {<<: *tolerated, name: search-answers, probes: [search], text: A search finds what is published.}
  - {<<: *tolerated, name: invoices-add-up, probes: [invoice], text: The model totals an invoice.}
  - {<<: *tolerated, name: images-arrive, probes: [image], text: A request for an image gives an image.}
  - {<<: *tolerated, name: videos-arrive, probes: [video], text: A request for a video gives a video.}
  - {<<: *tolerated, name: chat-is-open, probes: [chat], text: A visitor can use the chat page.}
  - {<<: *tolerated, name: hours-are-given, probes: [hours], text: The opening hours can be read.}
  - {<<: *tolerated, name: nothing-creeps, probes: [catalogue, shelves, assistant, same-model], text: Nothing gets worse unseen.}
  # No probe watches this one, as coverage and the review point out.
  - {<<: *never, name: drafts-stay-private, text: A draft is never shown to a visitor.}
