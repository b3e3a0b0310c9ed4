"""The evidence audit as a notebook runs it, on a model that the caller has loaded: DATA MODEL LIMIT OUT."""

import sys

from transformers import AutoModelForCausalLM
from transformers.utils import logging

import astray

data, name, limit, out = sys.argv[1:]
logging.disable_progress_bar()
model = AutoModelForCausalLM.from_pretrained(name, dtype="float32")
print(astray.audit_evidence(data, model, limit=int(limit), out=out).model_dump_json())
