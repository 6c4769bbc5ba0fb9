# Asks a chat page for a picture, in Chromium, and checks that a new one comes back.
#
#   CHAT_URL  the page, such as https://chat.example.com/
#
# The selectors fit the practice site: start `python -m watcher.demo --port 8000`, and use
# http://127.0.0.1:8000/chat. Replace them with your page's, or with `preset: gradio` or
# `preset: llama-cpp`. Every run sends one prompt, which may cost money.

probes:
  - name: chat-page-image
    kind: chat_page
    every: 6h
    budget: {requests_per_day: 8}
    url: ${CHAT_URL}
    # session: chat-session.json    # for a page behind a login: `watcher login chat-page-image`
    prompt: Draw a red circle. ({{ marker }})
    want: image
    timeout: 3m
    choose: {model: Sage, feature: Create image}
    menus:
      model: {open: "#model .open", option: "#model [role=menuitemradio]", more: "#model .more"}
      feature: {open: "#feature .open", option: "#feature [role=menuitemradio]"}
    selectors:
      composer: "#composer"
      send: "#send"
      answer: .bot-message
      busy: "#stop"
      error: "#error"
      needs_human: "#login, #captcha"
      new_chat_confirm: "#new-chat-confirm"
      new_chat_cancel: "#new-chat-cancel"
    expect:
      media: {min_width: 256, min_height: 256, not_blank: true}
