"""Pretend models behind the APIs of real providers: text, images and video."""
