# A write sends exactly one webhook. One that is lost or sent twice leaves no error in your logs.
#
#   export BOOKINGS_URL=https://app.example.com/api BOOKINGS_TOKEN=...
#   export INBOX_TOKEN=$(openssl rand -hex 16)
#   watcher serve -c probes/webhook.yaml
#
# In your application, add a webhook to https://YOUR-WATCHER/inbox/TOKEN, where TOKEN is the value
# of INBOX_TOKEN. Only the daemon receives webhooks, so `watcher run` works only beside one.
# Each run creates a booking, deletes it, and counts the webhooks of both. See docs/webhooks.md.

targets:
  bookings:
    base_url: ${BOOKINGS_URL}
    auth: {bearer: "${BOOKINGS_TOKEN}"}
  booking-hooks:
    inbox: ${INBOX_TOKEN}

probes:
  - name: booking-webhook
    kind: cycle
    target: bookings
    every: 30m
    steps:
      create:
        method: POST
        url: /bookings
        # Put the marker in a field that the webhook's body repeats.
        json: {title: "canary {{ marker }}"}
        capture: {id: $.id}
      read: {url: "/bookings/{{ id }}"}
      created:
        target: booking-hooks
        # The webhook must arrive `within` this time. The watcher then waits for `hold` to see
        # whether a second one follows, so make `hold` longer than the sender's first retry.
        delivered: {within: 30s, hold: 10s}
        # Only webhooks that fit this are counted.
        present: {json: {$.event: booking.created}}
      cancelled:
        target: booking-hooks
        delivered: {after: delete, within: 30s, hold: 10s}
        # This is needed here, because a late webhook about the create holds the marker too.
        present: {json: {$.event: booking.cancelled}}
      delete: {method: DELETE, url: "/bookings/{{ id }}"}
      # This finds the booking again if the reply to create is lost.
      find: {url: "/bookings?search={{ marker }}", capture: {id: "$.items[*].id"}}
