# An image that really arrives: it is decoded and measured. If there is none, the reason says why.
#
#   export IMAGE_URL=https://api.openai.com/v1
#   export IMAGE_API_KEY=... IMAGE_MODEL=...
#   watcher run -c probes/generation-image.yaml

probes:
  - name: model-image
    kind: generation
    every: 12h
    timeout: 3m
    api: openai-images
    base_url: ${IMAGE_URL}
    api_key: ${IMAGE_API_KEY}
    model: ${IMAGE_MODEL}
    prompt: Draw a red circle.
    want: image
    # With a file of yours, this becomes an edit, and getting that file back is `media_not_new`:
    # input_media: photo.png
    expect:
      media: {format: png, min_width: 256, min_height: 256, not_blank: true}
    budget: {requests_per_day: 4}
