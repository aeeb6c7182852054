"""Pictures and sounds on the chat page."""

import pytest
from browsing import SCREENSHOTS, press, say
from playwright.sync_api import expect

from harness import Server
from media_files import encoded, recorded, tones
from media_models import write_snapshot
from test_media_doors import GREEN, RED, folder, seeing  # noqa: F401

# ruff: noqa: F811

HAND_OVER = """([way, data]) => {
  const transfer = new DataTransfer();
  const bytes = Uint8Array.from(atob(data), (letter) => letter.charCodeAt());
  transfer.items.add(new File([bytes], "red.png", { type: "image/png" }));
  const options = { bubbles: true, cancelable: true, clipboardData: transfer, dataTransfer: transfer };
  document.getElementById("message").dispatchEvent(new (way === "paste" ? ClipboardEvent : DragEvent)(way, options));
}"""


def pick(page, name, kind, data):
    with page.expect_file_chooser() as chooser:
        press(page, "Attach")
    chooser.value.set_files({"name": name, "mimeType": kind, "buffer": data})


@pytest.mark.parametrize("way", ["picker", "paste", "drop"])
def test_a_picture_reaches_the_model_and_stays_with_its_message(page, seeing, way):
    page.goto(seeing.url)
    expect(page.locator("#attach")).to_be_visible()
    if way == "picker":
        pick(page, "red.png", "image/png", RED)
    else:
        page.evaluate(HAND_OVER, [way, encoded(RED)])
    expect(page.locator("#attachments img")).to_have_js_property("naturalWidth", 64)
    say(page, "")
    expect(page.locator(".assistant .text")).to_have_text("That is red.")
    expect(page.locator("#attachments")).to_be_hidden()
    expect(page.locator("#saved .title")).to_have_text("red.png")

    page.reload()
    expect(page.locator(".user img")).to_have_js_property("naturalWidth", 64)
    press(page, "Edit")
    page.get_by_label("Edited message").fill("Which colour?")
    press(page, "Resend")
    expect(page.locator(".user .versions")).to_contain_text("2 / 2")
    expect(page.locator(".assistant .text")).to_have_text("That is red.")
    pick(page, "green.png", "image/png", GREEN)
    expect(page.locator("#attachments img")).to_be_visible()
    page.screenshot(path=SCREENSHOTS / "picture.png")


def test_a_refused_file_loses_nothing(page, seeing):
    page.goto(seeing.url)
    pick(page, "a.wav", "audio/wav", b"RIFF")
    expect(page.locator("#notice")).to_have_text("a.wav cannot be attached: this model takes no audio.")
    pick(page, "<b>half.png", "image/png", RED[:60])
    pick(page, "green.png", "image/png", GREEN)
    say(page, "Which colour?")
    expect(page.locator("#notice")).to_contain_text("PNG")
    expect(page.locator("#message")).to_have_value("Which colour?")
    press(page, "Remove <b>half.png")
    press(page, "Send")
    expect(page.locator(".assistant .text")).to_have_text("Nothing red.")
    expect(page.locator(".user img")).to_have_attribute("alt", "green.png")


def test_a_sound_can_be_sent_and_played(page, tmp_path):
    with Server(write_snapshot(tmp_path, "gemma_unified"), "-n", 2) as server:
        page.goto(server.url)
        pick(page, "tones.wav", "audio/wav", recorded(tones(4)))
        say(page, "Hear?")
        # A hundred for the sound, two markers, five letters and the template.
        expect(page.locator(".figures")).to_contain_text("of 125 prompt tokens")
        expect(page.locator(".user audio")).to_have_js_property("duration", 4)
