"""The demo's model and data."""

from pathlib import Path

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTIONS = Path(__file__).with_name("questions.jsonl")
PROMPTS = Path(__file__).with_name("prompts.txt")
