"""A trained model describes a picture through the official clients and the page, as transformers does."""

import os

import pytest
import torch
from huggingface_hub import snapshot_download
from PIL import Image, ImageDraw, ImageFont
from playwright.sync_api import expect, sync_playwright
from transformers import AutoModelForImageTextToText, AutoProcessor

from harness import PATIENCE, Server
from media_files import encoded, image_part, saved

NAME, QUESTION, TOKENS = "HuggingFaceTB/SmolVLM-256M-Instruct", "Describe this picture.", 24


@pytest.fixture(scope="module")
def picture():
    image = Image.new("RGB", (900, 300), "skyblue")
    pen = ImageDraw.Draw(image)
    pen.ellipse((60, 50, 260, 250), "red")
    pen.text((330, 90), "DUCK", "black", ImageFont.load_default(120))
    return image


@pytest.fixture(scope="module")
def folder():
    return snapshot_download(NAME, allow_patterns=["*.json", "*.safetensors"], local_files_only=True)


@pytest.fixture(scope="module")
def reference(folder, picture):
    """The prompt's length, the reply, and the five best log-probabilities at each of its tokens."""
    processor = AutoProcessor.from_pretrained(folder, backend="pil")
    messages = [{"role": "user", "content": [{"type": "image"}, {"type": "text", "text": QUESTION}]}]
    prompt = processor.apply_chat_template(messages, add_generation_prompt=True)
    inputs = processor(text=prompt, images=[picture], return_tensors="pt")
    model = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
    output = model.generate(**inputs, max_new_tokens=TOKENS, output_logits=True, return_dict_in_generate=True)
    length = inputs["input_ids"].shape[1]
    reply = processor.decode(output.sequences[0, length:], skip_special_tokens=True)
    assert "red" in reply or "DUCK" in reply
    return length, reply.strip(), torch.cat(output.logits).log_softmax(-1).topk(5).values


@pytest.fixture(scope="module")
def server(folder):
    with Server(folder, "-c", 4096, "-t", len(os.sched_getaffinity(0)), "--temp", 0, "-n", TOKENS) as running:
        yield running


def test_openai(server, picture, reference):
    content = [image_part(saved(picture)), {"type": "text", "text": QUESTION}]
    reply = server.chat(messages=[{"role": "user", "content": content}], logprobs=True, top_logprobs=5)
    assert (reply.usage.prompt_tokens, reply.choices[0].message.content.strip()) == reference[:2]
    scores = [[other.logprob for other in step.top_logprobs] for step in reply.choices[0].logprobs.content]
    error = (torch.tensor(scores) - reference[2]).abs().max()
    print(f"{reference[1]!r}: the largest error is {error:.4f}")
    assert error < 0.05


def test_anthropic(server, picture, reference):
    source = {"type": "base64", "media_type": "image/png", "data": encoded(saved(picture))}
    messages = [{"role": "user", "content": [{"type": "image", "source": source}, {"type": "text", "text": QUESTION}]}]
    reply = server.anthropic.messages.create(model="any", max_tokens=TOKENS, messages=messages)
    assert reply.content[0].text.strip() == reference[1]


def test_the_page(server, picture, reference):
    with sync_playwright() as playwright, playwright.chromium.launch(executable_path="/usr/bin/chromium") as browser:
        page = browser.new_page()
        page.goto(server.url)
        with page.expect_file_chooser() as chooser:
            page.get_by_role("button", name="Attach").click()
        chooser.value.set_files({"name": "duck.png", "mimeType": "image/png", "buffer": saved(picture)})
        page.get_by_label("Message", exact=True).fill(QUESTION)
        page.keyboard.press("Enter")
        expect(page.locator(".assistant .text")).to_have_text(reference[1], timeout=1000 * PATIENCE)
