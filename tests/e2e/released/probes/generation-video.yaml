# A video that really arrives, and plays. It needs the `video` extra.
#
#   export VIDEO_URL=https://generativelanguage.googleapis.com/v1beta
#   export VIDEO_API_KEY=... VIDEO_JOB_MODEL=... VIDEO_CHAT_MODEL=...
#   watcher run -c probes/generation-video.yaml
#
# Video is expensive. Keep the probe that matches how you ask for it, and delete the other.

x-video: &video
  kind: generation
  every: 1d
  timeout: 10m
  base_url: ${VIDEO_URL}
  api_key: ${VIDEO_API_KEY}
  prompt: Make a short video of a red ball that rolls from left to right.
  want: video
  expect:
    media: {format: mp4, min_width: 320, min_duration: 1s, not_blank: true}
  budget: {requests_per_day: 2}

probes:
  # The job is submitted once, then polled until `timeout`; polls do not count against the budget.
  # If it is still running by then, `watcher recheck RUN` reads it again later.
  - <<: *video
    name: video-job
    api: gemini-video
    model: ${VIDEO_JOB_MODEL}

  # For a model that attaches video to its answer. Words alone, however many, are `media_missing`.
  - <<: *video
    name: video-in-answer
    api: gemini
    model: ${VIDEO_CHAT_MODEL}
