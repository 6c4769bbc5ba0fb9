# /// script
# dependencies = ["gradio>=6,<7"]
# ///
"""Gradio's real chat page, with scripted replies. Usage: gradio_app.py PORT"""

import sys
import time

import gradio
from PIL import Image, ImageDraw


def circle():
    image = Image.new("RGB", (256, 256), "white")
    ImageDraw.Draw(image).ellipse((32, 32, 224, 224), "red")
    return gradio.Image(image, format="png")


def reply(prompt, _history):
    print(f"prompt: {prompt}", flush=True)
    if "break" in prompt:
        raise gradio.Error("the model is down")
    if "circle" in prompt:
        yield circle()
    elif "square" in prompt:
        yield "I can't generate images."
    else:
        words = ["The", "capital", "of", "France", "is", "Paris."]
        for count in range(1, len(words) + 1):
            # Longer than the tests' stable_for, so that only `busy` can tell that more will come.
            time.sleep(2 if count == len(words) else 0.2)
            yield " ".join(words[:count])


gradio.ChatInterface(reply, analytics_enabled=False).launch(
    server_name="127.0.0.1", server_port=int(sys.argv[1]), share=False, ssr_mode=False
)
