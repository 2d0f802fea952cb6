"""Streams a language model's answer to a prompt. It needs the extra `llm`."""

import argparse
import math
import random
import sys

import kernlet as kl
from checkpoint import DEFAULT, Kind, load
from model import Model
from refusals import ModelError
from text import Text


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("prompt")
    option("--model", default=DEFAULT, help="a name on the hub, a folder or a GGUF file")
    option("--weights", choices=["F16", "Q8_0", "Q4_0"], help="default: the file's, else F16")
    option("--raw", action="store_true", help="continue the prompt, with no chat template")
    option("--tokens", type=int, default=512, help="the answer's greatest length (default: 512)")
    option("--temperature", type=float, default=0, help="above 0, sample (default: greedy)")
    option("--seed", type=int, default=random.getrandbits(32), help="for sampling")
    options = parser.parse_args()
    if options.tokens < 1 or not 0 <= options.temperature < math.inf:
        parser.error("--tokens must be at least 1, and --temperature a number from 0 up")
    try:
        checkpoint = load(options.model)
        text = Text(checkpoint)
        prompt = text.encode(options.prompt, options.raw)
        context = min(len(prompt) + options.tokens, checkpoint.context)
        model = Model(kl.Device(), checkpoint, context, options.weights and Kind[options.weights])
        tokens = model.generate(prompt, options.tokens, options.temperature, options.seed % 2**32)
        for piece in text.decode(tokens):
            print(piece, end="", flush=True)
        print()
    except (ModelError, kl.Error) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
